#pragma once

// The lines that pods get in /etc/hosts. Pure.

#include "agent/services/endpoints.h"

namespace podloop::services {

// One line, before it is known who reads it.
struct NameRecord {
  std::string ip;
  std::string ns;
  std::string name;  // "web", or "db-0.db".
  PodKey pod = 0;    // Set if the address is a pod's own.
  bool operator==(const NameRecord&) const = default;
};

struct LocalRecord {
  LocalName name;
  std::vector<std::string> own_ips;
  std::optional<Ipv4> stable;
  bool operator==(const LocalRecord&) const = default;
};

struct NameTable {
  std::vector<NameRecord> services;
  std::vector<LocalRecord> locals;
  // Whether stable addresses lead anywhere. If not, local names stand for the pods' own.
  bool forwarded = true;
  bool forwarded_for_host = true;  // The machine itself needs a route to them.

  bool empty() const { return services.empty() && locals.empty(); }
  bool operator==(const NameTable&) const = default;
};

NameTable PlanNames(std::span<const PlacedService> services, const LocalAddresses& locals, const PodEntries& pods);
// If not, its names depend on nothing of it but its namespace.
inline bool GetsLocalNames(const Pod& pod, const NameTable& table) {
  return pod.source == Source::kFile && !table.locals.empty();
}
std::vector<HostAlias> NamesFor(const Pod& pod, const NameTable& table, std::string_view cluster_domain);

}  // namespace podloop::services
