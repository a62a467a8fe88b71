#pragma once

#include "agent/plugins/devices/device_calls.h"
#include "agent/plugins/devices/device_choice.h"
#include "agent/resources/allocator.h"

namespace podloop {

// One try at meeting a pod's needs: choose devices, store the choice, call Allocate, store the grants.
class DeviceReservation {
 public:
  struct Parts {
    DeviceLedger& ledger;
    const DeviceInventory& inventory;
    DeviceCalls& calls;
    // Stores a pod's assignments in the ledger, and keeps the node's offers true.
    std::function<void(const PodUid&, Assignments)> assign;
  };

  DeviceReservation(const Parts& parts, PodPtr pod, std::vector<DeviceNeed> needs, AllowedDevices allowed)
      : parts_(parts), pod_(std::move(pod)), needs_(std::move(needs)), allowed_(std::move(allowed)) {}

  // Too few devices are Code::kNotFound with no reason. Other errors are those of DeviceCalls or of the ledger.
  Task<Status> Run(Occasion occasion);

 private:
  const Assignments& held() const { return parts_.ledger.Of(pod_->uid); }
  const Assignment* HeldFor(const DeviceNeed& need) const {
    return FindAssignment(held(), need.container, need.resource);
  }
  bool IsHealthy(const Assignment& assignment) const;
  void DropUnfit(Occasion occasion);
  void DropIf(const std::function<bool(const Assignment&)>& unwanted);
  Result<DeviceWish> Narrowed(const DeviceNeed& need, DeviceWish wish) const;
  Result<DeviceWish> WishOf(const DeviceNeed& need) const;
  Task<Status> ChooseAll();
  Task<Status> Choose(DeviceNeed need);
  Task<Status> Allocate(DeviceNeed need);

  const Parts& parts_;
  PodPtr pod_;
  std::vector<DeviceNeed> needs_;
  AllowedDevices allowed_;
};

}  // namespace podloop
