#pragma once

#include "agent/services/endpoints.h"
#include "api/event.h"

namespace podloop::services {

// The Services and local pod names of this machine, each with its address and node ports.
class Placement {
 public:
  Placement(Checkpoints& checkpoints, Ipv4Range range, const Network& network, const StatusManager& statuses,
            Recorder& recorder)
      : network_(network), statuses_(statuses), recorder_(recorder), book_(checkpoints, range) {}

  // These three are as in ServiceSink. Set gives false if nothing has changed.
  Status Check(const std::string& app, std::span<const ServicePtr> services, std::span<const ServicePtr> before) const;
  bool Set(const std::string& app, std::vector<WantedService> services);
  StringMap VariablesFor(const Pod& pod) const;

  void AddLocalName(const PodEntry& entry);
  // Drops those that have had no pod for a while. Gives the time at which the next one goes.
  std::optional<TimePoint> DropIdleLocalNames(TimePoint now);
  // Gives an address to whatever lacks one, by the machine's present routes.
  void Place();
  // Waits until the addresses are on disk.
  Task<Status> Flush() { return book_.Flush(); }

  const std::vector<PlacedService>& services() const { return placed_; }
  const LocalAddresses& locals() const { return locals_; }
  bool empty() const { return placed_.empty() && locals_.empty(); }
  Ipv4Range range() const { return book_.range(); }

 private:
  std::vector<HeldPort> HeldPorts(const std::string& but_of_app) const;

  const Network& network_;
  const StatusManager& statuses_;
  Recorder& recorder_;
  AddressBook book_;
  std::vector<PlacedService> placed_;  // Apps in the order they came.
  LocalAddresses locals_;
  std::map<LocalName, TimePoint> idle_locals_;  // Those with no pod, and when each goes.
  std::set<Ipv4Range> told_hidden_;
};

}  // namespace podloop::services
