#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>

#include "api/apps/object_checks.h"
#include "api/schema/validation.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kOnlyIpv4 = "Services here have only IPv4 addresses";

// In the host's byte order. Leading zeros are refused, since programs disagree on what they mean.
std::optional<uint32_t> ParseServiceIpv4(std::string_view text) {
  in_addr address{};
  if (!Matches(Syntax::kIpAddress, text) || inet_pton(AF_INET, std::string(text).c_str(), &address) != 1) {
    return std::nullopt;
  }
  return ntohl(address.s_addr);
}

bool IsIpv6Text(std::string_view text) {
  return text.find(':') != std::string_view::npos && Matches(Syntax::kIpAddress, text);
}

void CheckServiceAddress(const Cursor& at) {
  if (IsIpv6Text(at.Text())) return at.Fail(fmt::format("{}; give one of those, or remove it", kOnlyIpv4));
  const std::optional<uint32_t> address = ParseServiceIpv4(at.Text());
  if (!address) return at.Fail("must be an IPv4 address such as 10.9.8.7, got " + Quoted(at.Text()));
  at.FailIf(*address == 0 || *address >> 24 == 127 || *address >> 16 == 0xa9fe || *address >> 28 >= 0xe,
            "must not be an unspecified, loopback, link-local or multicast address");
}

bool IsAddressRange(std::string_view text) {
  const std::vector<std::string_view> parts = Split(Trim(text), '/');
  const std::optional<uint8_t> length = parts.size() == 2 ? ParseNumber<uint8_t>(parts[1]) : std::nullopt;
  return length && (IsIpv6Text(parts[0]) ? *length <= 128 : *length <= 32 && ParseServiceIpv4(parts[0]));
}

void CheckServiceAddresses(const Cursor& spec) {
  const Cursor address = spec["clusterIP"];
  if (address.Text() == "None") {
    address.FailIf(spec["type"].Text() != "ClusterIP", "can be None only with type: ClusterIP");
  } else if (address) {
    CheckServiceAddress(address);
  }
  const Cursor all = spec["clusterIPs"];
  all.FailIf(all && all.Items().front() != address.Value(), "must start with the value of clusterIP");
  for (const Cursor& external : spec["externalIPs"].Each()) CheckServiceAddress(external);
  const Cursor families = spec["ipFamilies"];
  families.FailIf(families && std::ranges::count(families.Strings(), "IPv4") == 0,
                  fmt::format("{}; remove it", kOnlyIpv4));
  spec["ipFamilyPolicy"].FailIf(spec["ipFamilyPolicy"].Text() == "RequireDualStack" && spec["selector"],
                                fmt::format("{}; use PreferDualStack", kOnlyIpv4));
}

void CheckServicePorts(const Cursor& spec) {
  const std::vector<Cursor> ports = spec["ports"].Each();
  spec["ports"].FailIf(ports.empty() && spec["clusterIP"].Text() != "None", "is required unless clusterIP is None");
  RequireUnique(ports, "name");
  std::set<std::tuple<std::string_view, std::string_view, int64_t>> taken;
  for (const Cursor& port : ports) {
    port["name"].FailIf(ports.size() > 1 && !port["name"], "is required when there are several ports");
    if (spec["type"].Text() == "ClusterIP") port["nodePort"].Forbid("needs type: NodePort or LoadBalancer");
    for (const char* key : {"port", "nodePort"}) {
      const Cursor number = port[key];
      number.FailIf(number && !taken.emplace(key, port["protocol"].Text(), number.Int()).second,
                    "is used twice with this protocol");
    }
  }
}

void CheckLoadBalancer(const Cursor& spec) {
  if (spec["type"].Text() == "ClusterIP" && !spec["externalIPs"]) {
    spec["externalTrafficPolicy"].Forbid("needs type: NodePort or LoadBalancer, or externalIPs");
  }
  if (spec["type"].Text() != "LoadBalancer") {
    for (const char* key :
         {"loadBalancerSourceRanges", "allocateLoadBalancerNodePorts", "loadBalancerClass", "healthCheckNodePort"}) {
      spec[key].Forbid("needs type: LoadBalancer");
    }
    return;
  }
  for (const Cursor& range : spec["loadBalancerSourceRanges"].Each()) {
    range.FailIf(!IsAddressRange(range.Text()), "must be a range such as 10.9.0.0/16, got " + Quoted(range.Text()));
  }
  if (const Cursor address = spec["loadBalancerIP"]) {
    address.Warn("has no effect: the Service answers on the machine's address; for another, use externalIPs");
  }
  if (const Cursor allocate = spec["allocateLoadBalancerNodePorts"]; !allocate.Bool(true)) {
    allocate.Warn("has no effect: each port gets a node port too; close those in the machine's firewall");
  }
}

}  // namespace

void CheckService(const Cursor& service) {
  const Cursor name = service["metadata"]["name"];
  RequireSyntax(name, Syntax::kDnsLabel);
  name.FailIf(name.Text().find_first_of("0123456789") == 0, "must start with a letter");
  const Cursor spec = service["spec"];
  if (spec["type"].Text() == "ExternalName") {
    return spec["externalName"].FailIf(!spec["externalName"], "is required with type: ExternalName");
  }
  CheckServiceAddresses(spec);
  CheckServicePorts(spec);
  CheckLoadBalancer(spec);
}

}  // namespace podloop
