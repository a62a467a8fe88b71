#pragma once

// Which pods get which traffic. Pure.

#include "agent/services/address_book.h"
#include "status/status_manager.h"

namespace podloop::services {

using PodEntry = StatusManager::Entry;
using PodEntries = std::map<PodUid, PodEntry>;

// A pod that has ended or lost its sandbox keeps its addresses in its status, while the network may give them to
// another.
std::span<const std::string> IpsOf(const PodEntry& entry);
// The one of them that can be forwarded to.
std::optional<Ipv4> AddressOf(const PodEntry& entry);
// Whether the pod's name under the Service leads to it, and so does the Service's own if that is headless.
bool IsListed(const PlacedService& service, const PodEntry& entry);
// Whether --local-pod-names gives it a name.
bool HasLocalName(const PodEntry& entry);
// Of the pods that have had each name, the one that has it now.
std::map<LocalName, const PodEntry*> LocalPods(const PodEntries& pods);

// One for each of its ports.
std::vector<Forward> ForwardsOf(const PlacedService& service, const PodEntries& pods);
// `inherited` are an earlier agent's, to pods of which nothing is known yet. They go on where their front still exists.
std::vector<Forward> PlanForwards(std::span<const PlacedService> services, const LocalAddresses& locals,
                                  const PodEntries& pods, std::span<const Delivery> inherited);
// The routes on which backends have neighbours. `is_own` is asked only of an address that none of `pods` has.
std::vector<MachineRoute> PodRoutes(const std::set<Backend>& backends, std::vector<MachineRoute> routes,
                                    const PodEntries& pods, const std::function<bool(Ipv4)>& is_own);

}  // namespace podloop::services
