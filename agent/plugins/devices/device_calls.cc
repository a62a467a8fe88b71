#include "agent/plugins/devices/device_calls.h"

#include <fmt/core.h>

#include "agent/plugins/devices/grant.h"
#include "agent/plugins/registry/driver_text.h"
#include "api/reason.h"

namespace podloop {
namespace {

Task<Result<std::string>> AllocateAndCheck(DevicePlugin& plugin, DeviceIds ids) {
  Result<std::string> grant = co_await plugin.Allocate(std::move(ids));
  cri::ContainerEdits edits;
  if (const Status sound = grant ? ReadGrant(*grant, edits) : Status(); !sound) co_return sound.error();
  co_return grant;
}

}  // namespace

// Shows what a pod waits for, for as long as it lives.
class DeviceCalls::Shown {
 public:
  Shown(Activities& all, const PodUid& uid, std::string_view what, std::string_view resource)
      : all_(all), own_(all.emplace(uid, fmt::format("waiting for {} of device plugin {}", what, resource))) {}
  Shown(const Shown&) = delete;
  Shown& operator=(const Shown&) = delete;
  ~Shown() { all_.erase(own_); }

 private:
  Activities& all_;
  Activities::iterator own_;
};

Status DeviceCalls::CheckServed(const std::string& resource) const {
  const DeviceResource& known = inventory_.resources().at(resource);
  if (known.serving() != nullptr) return {};
  return Error{known.Absence(), Code::kUnavailable,
               known.is_given_up() ? Reason::kUnexpectedAdmissionError : Reason::kDevicePluginUnavailable};
}

Task<Semaphore::Permit> DeviceCalls::AwaitTurn(PodUid uid, std::string resource) {
  const Shown shown(activities_, uid, "another pod's call", resource);
  co_return co_await inventory_.resources().at(resource).turn().Acquire();
}

Task<> DeviceCalls::AwaitEndOfCalls(PodUid uid) {
  while (under_way_.contains(uid)) co_await call_ended_.Wait();
}

template <class T>
Task<> DeviceCalls::SeeThrough(PodUid uid, std::string resource, std::string_view method, Request<T> call,
                               std::shared_ptr<Outcome<Result<T>>> answer) {
  DeviceResource& known = inventory_.resources().at(resource);
  const std::shared_ptr<DevicePlugin> plugin = known.serving()->plugin;
  const Shown shown(activities_, uid, method, resource);
  const auto own = under_way_.insert(uid);
  // An instance that hangs is often the reason for its replacement.
  *answer = co_await Unless(loop_, known.AwaitReplacementOf(plugin), call(*plugin));
  under_way_.erase(own);
  if (!*answer) answer->emplace(Error{"it was replaced before it answered", Code::kUnavailable});
  call_ended_.Notify();
}

template <class T>
Task<Result<T>> DeviceCalls::Call(PodUid uid, std::string resource, std::string_view method, Request<T> call) {
  if (const Status served = CheckServed(resource); !served) co_return served.error();
  const auto answer = std::make_shared<Outcome<Result<T>>>();
  calls_.Spawn(SeeThrough<T>(std::move(uid), resource, method, std::move(call), answer));
  while (!*answer) co_await call_ended_.Wait();
  if (**answer) co_return std::move(**answer);
  const Error error = (*answer)->error();
  const bool refused =
      error.code != Code::kUnavailable && error.code != Code::kTimeout && error.code != Code::kExhausted;
  co_return Error{fmt::format("device plugin {}: {}: {}", resource, method, DriverText(error.message)), error.code,
                  refused ? Reason::kUnexpectedAdmissionError : Reason::kFailedAllocateDevices};
}

Task<Result<std::vector<std::string>>> DeviceCalls::GetPreferredAllocation(PodUid uid, std::string resource,
                                                                           DeviceWish wish) {
  return Call<std::vector<std::string>>(
      std::move(uid), std::move(resource), "GetPreferredAllocation",
      [wish = std::move(wish)](DevicePlugin& plugin) { return plugin.GetPreferredAllocation(wish); });
}

Task<Result<std::string>> DeviceCalls::Allocate(PodUid uid, std::string resource, DeviceIds ids) {
  const TimePoint began = loop_.Now();
  Request<std::string> call = [ids = std::move(ids)](DevicePlugin& plugin) { return AllocateAndCheck(plugin, ids); };
  Result<std::string> grant = co_await Call<std::string>(uid, resource, "Allocate", std::move(call));
  allocate_times_[resource].Observe(loop_.Now() - began);
  co_return grant;
}

Task<Status> DeviceCalls::PreStartContainer(PodUid uid, std::string resource, DeviceIds ids) {
  return Call<void>(std::move(uid), std::move(resource), "PreStartContainer",
                    [ids = std::move(ids)](DevicePlugin& plugin) { return plugin.PreStartContainer(ids); });
}

std::string DeviceCalls::Activity(const PodUid& uid) const {
  const auto found = activities_.find(uid);
  return found == activities_.end() ? "" : found->second;
}

void DeviceCalls::WriteMetrics(MetricsWriter& out) const {
  out.Histograms("kubelet_device_plugin_alloc_duration_seconds", "Time that a device plugin takes over Allocate.");
  for (const auto& [resource, times] : allocate_times_) out.Add(times, {{"resource_name", resource}});
}

}  // namespace podloop
