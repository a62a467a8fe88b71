#include "agent/services/names.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop::services {
namespace {

void AddPodRecords(const PlacedService& service, const PodEntries& pods, std::vector<NameRecord>& records) {
  const Service& spec = service.spec();
  for (const auto& [uid, entry] : pods) {
    const PodSpec& pod = entry.pod->spec;
    const bool has_own_name = pod.subdomain == spec.name && !pod.hostname.empty();
    if ((!has_own_name && !spec.headless) || !IsListed(service, entry)) continue;
    for (const std::string& ip : IpsOf(entry)) {
      // The pod's own name first, as that is what a look-up by address gives.
      if (has_own_name) records.push_back({ip, spec.ns, pod.hostname + "." + spec.name, KeyOf(uid)});
      if (spec.headless) records.push_back({ip, spec.ns, spec.name, KeyOf(uid)});
    }
  }
}

}  // namespace

NameTable PlanNames(std::span<const PlacedService> services, const LocalAddresses& locals, const PodEntries& pods) {
  NameTable table;
  std::set<std::string> named;
  for (const PlacedService& service : services) {
    const Service& spec = service.spec();
    if (!named.insert(spec.FullName()).second) continue;
    if (service.address) table.services.push_back({service.address->Text(), spec.ns, spec.name});
    AddPodRecords(service, pods, table.services);
  }
  if (locals.empty()) return table;
  for (const auto& [name, entry] : LocalPods(pods)) {
    const auto stable = locals.find(name);
    if (stable == locals.end()) continue;
    // Only IPv4 is forwarded.
    const std::span<const std::string> ips = IpsOf(*entry);
    const bool reachable = ips.empty() || AddressOf(*entry);
    table.locals.push_back({name, {ips.begin(), ips.end()}, reachable ? stable->second : std::nullopt});
  }
  return table;
}

std::vector<HostAlias> NamesFor(const Pod& pod, const NameTable& table, std::string_view cluster_domain) {
  std::vector<HostAlias> lines;
  std::set<std::string_view> local_names;
  const bool forwarded = table.forwarded && (table.forwarded_for_host || !pod.spec.host_network);
  for (const LocalRecord& local : table.locals) {
    const auto& [ns, name] = local.name;
    if (!GetsLocalNames(pod, table) || ns != pod.ns) continue;
    local_names.insert(name);
    // A server may bind to its own name.
    if (local.stable && forwarded && name != pod.manifest_name) {
      lines.push_back({local.stable->Text(), {name}});
    } else {
      for (const std::string& ip : local.own_ips) lines.push_back({ip, {name}});
    }
  }
  for (const NameRecord& record : table.services) {
    const std::string name = record.name + "." + record.ns;
    HostAlias line{record.ip, {fmt::format("{}.svc.{}", name, cluster_domain), name + ".svc", name}};
    if (record.ns == pod.ns && !local_names.contains(record.name)) line.hostnames.push_back(record.name);
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace podloop::services
