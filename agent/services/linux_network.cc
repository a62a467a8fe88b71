#include "agent/services/linux_network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_link.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "agent/services/netlink.h"
#include "agent/services/proc_net.h"
#include "base/loop/async.h"
#include "base/proc.h"

namespace podloop::services {
namespace {

using netlink::Attribute;
using netlink::AttributesOf;
using netlink::BytesOf;
using netlink::Find;

std::string NetfilterRequest(std::string_view attributes) {
  const nfgenmsg header{.nfgen_family = AF_INET, .version = NFNETLINK_V0};
  return std::string(BytesOf(header)).append(attributes);
}

// nft keeps a comment as the first of a rule's own records: a zero, a length and the text.
std::string CommentIn(std::string_view user_data) {
  return user_data.size() > 2 && user_data[0] == 0 ? netlink::TextOf(user_data.substr(2)) : "";
}

Result<std::vector<KernelRule>> DumpRules() {
  auto socket = netlink::Socket::Open(NETLINK_NETFILTER);
  if (!socket) return socket.error();
  std::vector<KernelRule> rules;
  const std::string request = NetfilterRequest(Attribute(NFTA_RULE_TABLE, std::string(kTableName) + '\0'));
  const Status dumped =
      socket->Dump(NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETRULE, request, [&](std::string_view message) {
        const std::string_view rule = AttributesOf<nfgenmsg>(message);
        rules.push_back({netlink::TextOf(Find(rule, NFTA_RULE_CHAIN)), CommentIn(Find(rule, NFTA_RULE_USERDATA))});
      });
  if (!dumped) return dumped.error();
  return rules;
}

std::set<Ipv4> OwnAddresses() {
  std::set<Ipv4> addresses;
  auto socket = netlink::Socket::Open(NETLINK_ROUTE);
  if (!socket) return addresses;
  const ifaddrmsg request{.ifa_family = AF_INET};
  std::ignore = socket->Dump(RTM_GETADDR, BytesOf(request), [&](std::string_view message) {
    addresses.insert({ntohl(netlink::Read<uint32_t>(Find(AttributesOf<ifaddrmsg>(message), IFA_LOCAL)))});
  });
  return addresses;
}

// The kernel lists those that listen first, and a busy machine has megabytes of the others.
std::string ListeningTcpSockets(const std::string& path) {
  const auto file = OpenFile(path, O_RDONLY);
  std::string table;
  std::string page(4096, '\0');
  for (bool listens = static_cast<bool>(file); listens;) {
    const std::string_view rows(page.data(), std::max<ssize_t>(read(file->get(), page.data(), page.size()), 0));
    table += rows;
    listens = rows.find(" 0A ") != std::string_view::npos;
  }
  return table;
}

Ipv4 TupleAddress(std::string_view tuple, uint16_t side) {
  return {ntohl(netlink::Read<uint32_t>(Find(Find(tuple, CTA_TUPLE_IP), side)))};
}

int TuplePort(std::string_view tuple, uint16_t side) {
  return ntohs(netlink::Read<uint16_t>(Find(Find(tuple, CTA_TUPLE_PROTO), side)));
}

Status DeleteFlows(const std::function<bool(const Flow&)>& is_stale) {
  auto socket = netlink::Socket::Open(NETLINK_NETFILTER);
  if (!socket) return socket.error();
  constexpr uint16_t kConntrack = NFNL_SUBSYS_CTNETLINK << 8;
  const std::set<Ipv4> own = OwnAddresses();
  std::vector<std::string> doomed;
  Status status = socket->Dump(kConntrack | IPCTNL_MSG_CT_GET, NetfilterRequest(""), [&](std::string_view message) {
    const std::string_view entry = AttributesOf<nfgenmsg>(message);
    const std::string_view call = Find(entry, CTA_TUPLE_ORIG);
    const std::string_view answer = Find(entry, CTA_TUPLE_REPLY);
    if (netlink::Read<uint8_t>(Find(Find(call, CTA_TUPLE_PROTO), CTA_PROTO_NUM)) != IPPROTO_UDP) return;
    const Ipv4 called = TupleAddress(call, CTA_IP_V4_DST);
    if (!is_stale({called, TuplePort(call, CTA_PROTO_DST_PORT), own.contains(called),
                   TupleAddress(answer, CTA_IP_V4_SRC), TuplePort(answer, CTA_PROTO_SRC_PORT)})) {
      return;
    }
    std::string name = Attribute(CTA_TUPLE_ORIG | NLA_F_NESTED, call);
    if (const std::string_view zone = Find(entry, CTA_ZONE); !zone.empty()) name += Attribute(CTA_ZONE, zone);
    doomed.push_back(NetfilterRequest(name));
  });
  for (const std::string& request : doomed) {
    if (!status) break;
    const Status deleted = socket->Change(kConntrack | IPCTNL_MSG_CT_DELETE, request);
    if (!deleted.Is(Code::kNotFound)) status = deleted;
  }
  return status;
}

// Whether it is a bridge's port to another network namespace that sends nothing back.
bool LacksHairpin(std::string_view link) {
  const std::string_view info = Find(link, IFLA_LINKINFO);
  return netlink::TextOf(Find(info, IFLA_INFO_KIND)) == "veth" && !Find(link, IFLA_LINK_NETNSID).empty() &&
         netlink::TextOf(Find(info, IFLA_INFO_SLAVE_KIND)) == "bridge" &&
         netlink::Read<uint8_t>(Find(Find(info, IFLA_INFO_SLAVE_DATA), IFLA_BRPORT_MODE)) == 0;
}

Status SetHairpin(const std::string& bridge) {
  const uint32_t master = if_nametoindex(bridge.c_str());
  if (master == 0) return {};
  auto socket = netlink::Socket::Open(NETLINK_ROUTE);
  if (!socket) return socket.error();
  std::vector<int> ports;
  const std::string request = std::string(BytesOf(ifinfomsg{})) + Attribute(IFLA_MASTER, BytesOf(master));
  Status status = socket->Dump(RTM_GETLINK, request, [&](std::string_view message) {
    const std::string_view link = AttributesOf<ifinfomsg>(message);
    if (netlink::Read<uint32_t>(Find(link, IFLA_MASTER)) == master && LacksHairpin(link)) {
      ports.push_back(netlink::Read<ifinfomsg>(message).ifi_index);
    }
  });
  const std::string on = Attribute(IFLA_PROTINFO | NLA_F_NESTED, Attribute(IFLA_BRPORT_MODE, "\1"));
  for (const int port : ports) {
    const ifinfomsg link{.ifi_family = AF_BRIDGE, .ifi_index = port};
    const Status set = socket->Change(RTM_SETLINK, std::string(BytesOf(link)) + on);
    // The pod may have gone.
    if (!set && set.error().system_number != ENODEV) status = set;
  }
  return status;
}

// The address that the machine would send from. Connecting a UDP socket sends nothing.
std::optional<Ipv4> SourceFor(Ipv4 address) {
  const UniqueFd fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_in place{.sin_family = AF_INET, .sin_port = htons(9), .sin_addr = {htonl(address.bits)}};
  socklen_t size = sizeof place;
  if (!fd || connect(fd.get(), reinterpret_cast<const sockaddr*>(&place), size) != 0 ||
      getsockname(fd.get(), reinterpret_cast<sockaddr*>(&place), &size) != 0) {
    return std::nullopt;
  }
  return Ipv4{ntohl(place.sin_addr.s_addr)};
}

struct RulesWatch {
  UniqueFd socket;
  std::optional<FdWatch> watch;
};

}  // namespace

std::vector<MachineRoute> LinuxNetwork::Routes() const { return ParseRoutes(ReadTrimmed("/proc/net/route")); }

bool LinuxNetwork::HasRouteTo(Ipv4 address) const { return SourceFor(address).has_value(); }

bool LinuxNetwork::IsOwn(Ipv4 address) const { return OwnAddresses().contains(address); }

std::vector<ListeningPort> LinuxNetwork::Listeners() const {
  std::vector<ListeningPort> ports;
  for (const std::string family : {"", "6"}) {
    std::ranges::copy(ParseListeners(ListeningTcpSockets("/proc/net/tcp" + family), Protocol::kTcp),
                      std::back_inserter(ports));
    std::ranges::copy(ParseListeners(ReadTrimmed("/proc/net/udp" + family), Protocol::kUdp), std::back_inserter(ports));
  }
  return ports;
}

bool LinuxNetwork::HasNft() const {
  const char* const path = std::getenv("PATH");
  return std::ranges::any_of(Split(path != nullptr ? path : "/usr/bin:/bin", ':'), [](std::string_view folder) {
    return access((std::string(folder) + "/nft").c_str(), X_OK) == 0;
  });
}

Result<std::vector<KernelRule>> LinuxNetwork::RulesAtStart() const { return DumpRules(); }

Task<Result<std::vector<KernelRule>>> LinuxNetwork::Rules() { return Offload(loop_, &DumpRules); }

Result<Subscription> LinuxNetwork::WatchRules(std::function<void()> on_change) {
  const auto held = std::make_shared<RulesWatch>();
  held->socket = UniqueFd(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER));
  const int fd = held->socket.get();
  const sockaddr_nl groups{.nl_family = AF_NETLINK, .nl_groups = 1 << (NFNLGRP_NFTABLES - 1)};
  // One message of a transaction is enough, so the rest may be lost. libuv would not watch a socket that told of that.
  const int on = 1;
  const int room = 4096;
  if (fd < 0 || setsockopt(fd, SOL_NETLINK, NETLINK_NO_ENOBUFS, &on, sizeof on) != 0 ||
      setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &room, sizeof room) != 0 ||
      bind(fd, reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) {
    return SystemError("cannot watch the firewall", errno);
  }
  auto watch = FdWatch::Start(loop_, fd, [fd, on_change = std::move(on_change)] {
    char ignored = 0;
    if (recv(fd, &ignored, 1, 0) > 0) on_change();
  });
  if (!watch) return watch.error();
  held->watch.emplace(std::move(*watch));
  return Subscription(held);
}

Task<Status> LinuxNetwork::ForgetFlows(std::function<bool(const Flow&)> is_stale) {
  return Offload(loop_, [is_stale = std::move(is_stale)] { return DeleteFlows(is_stale); });
}

Task<Status> LinuxNetwork::AllowHairpin(std::vector<std::string> interfaces) {
  return Offload(loop_, [interfaces = std::move(interfaces)] {
    Status status;
    for (const std::string& interface : interfaces) {
      if (Status set = SetHairpin(interface); !set) status = std::move(set);
    }
    return status;
  });
}

}  // namespace podloop::services
