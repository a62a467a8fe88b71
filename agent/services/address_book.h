#pragma once

#include "agent/services/clashes.h"
#include "agent/services/leases.h"
#include "base/loop/checkpoints.h"

namespace podloop::services {

// A manifest's pod by namespace and name.
using LocalName = std::pair<std::string, std::string>;
// Nothing for one that could get no address.
using LocalAddresses = std::map<LocalName, std::optional<Ipv4>>;

// Gives Services and local names their addresses and node ports, and keeps those on disk.
class AddressBook {
 public:
  static constexpr CheckpointKind kKind{"services", 1};

  AddressBook(Checkpoints& checkpoints, Ipv4Range range);

  // Takes all that are in use. Of two that ask for the same, the earlier gets it. `held` is asked only if a node port
  // has to be chosen.
  void Place(std::span<PlacedService> services, LocalAddresses& locals, std::span<const MachineRoute> routes,
             const std::function<std::vector<HeldPort>()>& held);
  // Fails if Place would leave one of them without an address.
  Status CheckRoom(std::vector<PlacedService> services, LocalAddresses locals,
                   std::span<const MachineRoute> routes) const;
  Task<Status> Flush();
  Ipv4Range range() const { return range_; }

 private:
  Checkpoints& checkpoints_;
  Ipv4Range range_;
  Leases addresses_;
  Leases node_ports_;
};

}  // namespace podloop::services
