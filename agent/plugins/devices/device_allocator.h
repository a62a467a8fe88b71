#pragma once

#include "agent/plugins/devices/device_reservation.h"
#include "api/node.h"

namespace podloop {

// Gives pods the devices of device plugins, and keeps NodeFacts::devices.
class DeviceAllocator final : public Allocator, public NumaDevices {
 public:
  // `on_offers` is called after each later change to `node`.
  DeviceAllocator(Loop& loop, NodeFacts& node, DeviceLedger::Disks disks, DevicePluginAt plugin_at,
                  std::function<void()> on_offers);

  PluginHandler& plugins() { return inventory_; }
  void WriteMetrics(MetricsWriter& out) const;

  bool IsNeededBy(const Pod& pod) const override { return !NeedsOf(pod).empty(); }
  bool Holds(const PodUid& uid) const override { return !ledger_.Of(uid).empty(); }
  std::vector<PodUid> Holders() const override;
  Task<Status> Reserve(PodPtr pod, Occasion occasion) override { return ReserveAmong(std::move(pod), occasion, {}); }
  Task<Status> BeforeCreate(PodPtr pod, std::string container) override;
  void Edit(const Pod& pod, const Container& container, cri::ContainerEdits& edits) const override;
  Task<Status> Release(PodUid uid) override;
  void Describe(const Pod& pod, const Container& container, Holdings& holdings) const override;
  void DescribeAllocatable(Holdings& holdings) const override;
  std::string Activity(const PodUid& uid) const override { return calls_.Activity(uid); }

  bool MayPlace(const Pod& pod) const override;
  std::optional<std::vector<UnitPool>> PoolsFor(const Pod& pod) const override;
  Task<Status> ReserveAmong(PodPtr pod, Occasion occasion, AllowedDevices allowed) override;

 private:
  // A pod that is short of devices or of their plugin.
  struct Wait {
    std::optional<TimePoint> short_since;
    TimePoint last_try;
  };

  std::vector<DeviceNeed> NeedsOf(const Pod& pod) const;
  Error NoteFailure(const Pod& pod, Error error);
  void Assign(const PodUid& uid, Assignments assignments);
  void OnPluginChange(const std::string& resource);
  bool UpdateOffer(const std::string& resource);

  Loop& loop_;
  NodeFacts& node_;
  std::function<void()> on_offers_;
  DeviceLedger ledger_;
  DeviceInventory inventory_;
  DeviceCalls calls_;
  DeviceReservation::Parts parts_;
  std::map<PodUid, Wait> waits_;
  Subscription plugin_changes_;
};

}  // namespace podloop
