#pragma once

#include <optional>

#include "agent/plugins/devices/device_plugin.h"
#include "base/loop/async.h"

namespace podloop {

// One process of a device plugin. It refuses and notes each call that the contract forbids.
// A grant has the variable DEVICES, with the ids between commas, and for each id the device node /dev/fake-<id>.
class FakeDevicePlugin final : public DevicePlugin {
 public:
  struct Fault {
    Duration delay = 1ms;
    std::optional<Error> error{};  // Nothing is done.
  };
  using Calls = std::vector<std::string>;

  FakeDevicePlugin(Loop& loop, DeviceList devices) : loop_(loop), devices_(std::move(devices)), changed_(loop) {}

  void SetHealth(const std::string& id, bool healthy);
  // Each call, under way or to come, fails as on a broken connection.
  void Die();
  bool alive() const { return alive_; }

  Task<Result<DevicePluginOptions>> GetOptions() override;
  Task<Status> ListAndWatch(std::function<void(DeviceList)> on_list) override;
  Task<Result<std::vector<std::string>>> GetPreferredAllocation(DeviceWish wish) override;
  Task<Result<std::string>> Allocate(DeviceIds ids) override;
  Task<Status> PreStartContainer(DeviceIds ids) override;

  DevicePluginOptions options;
  std::vector<std::string> favourites;  // Its answer to GetPreferredAllocation, whatever is available.
  std::string more_grant;               // Bytes that are added to each grant.
  // Asked as each call arrives.
  std::function<Fault(std::string_view method, const DeviceIds& ids)> fault;
  Calls calls;  // Those about devices that it has carried out, such as "Allocate a,b".
  std::vector<std::string> violations;

 private:
  Task<Status> Begin(std::string method, DeviceIds ids, bool allowed);

  Loop& loop_;
  DeviceList devices_;
  bool alive_ = true;
  Condition changed_;
};

}  // namespace podloop
