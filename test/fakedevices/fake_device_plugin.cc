#include "test/fakedevices/fake_device_plugin.h"

#include <algorithm>

#include "agent/plugins/devices/device_plugin.pb.h"
#include "base/text.h"

namespace podloop {
namespace {

Error PluginDied() { return {"the connection was lost", Code::kUnavailable}; }
std::string BetweenCommas(const DeviceIds& ids) { return Join({ids.begin(), ids.end()}, ","); }

}  // namespace

void FakeDevicePlugin::SetHealth(const std::string& id, bool healthy) {
  devices_.at(id).healthy = healthy;
  changed_.Notify();
}

void FakeDevicePlugin::Die() {
  alive_ = false;
  changed_.Notify();
}

Task<Status> FakeDevicePlugin::Begin(std::string method, DeviceIds ids, bool allowed) {
  const std::string call = method + " " + BetweenCommas(ids);
  if (!allowed || !std::ranges::all_of(ids, [this](const std::string& id) { return devices_.contains(id); })) {
    violations.push_back(call);
    co_return Error{"the contract forbids " + call, Code::kInvalid};
  }
  const Fault chosen = fault && alive_ ? fault(method, ids) : Fault();
  const TimePoint due = loop_.Now() + chosen.delay;
  while (alive_ && loop_.Now() < due) co_await changed_.WaitUntil(due);
  if (!alive_) co_return PluginDied();
  if (chosen.error) co_return *chosen.error;
  if (!ids.empty()) calls.push_back(call);
  co_return {};
}

Task<Result<DevicePluginOptions>> FakeDevicePlugin::GetOptions() {
  const Status begun = co_await Begin("GetDevicePluginOptions", {}, true);
  if (!begun) co_return begun.error();
  co_return options;
}

Task<Status> FakeDevicePlugin::ListAndWatch(std::function<void(DeviceList)> on_list) {
  const Status begun = co_await Begin("ListAndWatch", {}, true);
  if (!begun) co_return begun;
  while (alive_) {
    on_list(devices_);
    co_await changed_.Wait();
  }
  co_return PluginDied();
}

Task<Result<std::vector<std::string>>> FakeDevicePlugin::GetPreferredAllocation(DeviceWish wish) {
  const bool sound = wish.included.size() < wish.size && wish.size <= wish.available.size() &&
                     std::ranges::includes(wish.available, wish.included);
  const Status begun = co_await Begin("GetPreferredAllocation", wish.available, options.has_preferences && sound);
  if (!begun) co_return begun.error();
  co_return favourites;
}

Task<Result<std::string>> FakeDevicePlugin::Allocate(DeviceIds ids) {
  const Status begun = co_await Begin("Allocate", ids, !ids.empty());
  if (!begun) co_return begun.error();
  deviceplugin::Grant grant;
  deviceplugin::Grant::Pair& variable = *grant.add_env();
  variable.set_key("DEVICES");
  variable.set_value(BetweenCommas(ids));
  for (const std::string& id : ids) {
    deviceplugin::Grant::Node& node = *grant.add_nodes();
    node.set_container_path("/dev/fake-" + id);
    node.set_host_path("/dev/" + id);
    node.set_permissions("rw");
  }
  co_return grant.SerializeAsString() + more_grant;
}

Task<Status> FakeDevicePlugin::PreStartContainer(DeviceIds ids) {
  return Begin("PreStartContainer", ids, options.wants_pre_start && !ids.empty());
}

}  // namespace podloop
