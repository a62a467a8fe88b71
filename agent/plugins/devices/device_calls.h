#pragma once

#include "agent/plugins/devices/device_inventory.h"
#include "api/ids.h"
#include "base/metrics.h"

namespace podloop {

// Calls the plugin that serves a resource on a pod's behalf. An error names the plugin and the call, and has a reason:
// kDevicePluginUnavailable if none serves, kUnexpectedAdmissionError if it has refused or is given up, and
// kFailedAllocateDevices if the outcome is unknown.
class DeviceCalls {
 public:
  DeviceCalls(Loop& loop, DeviceInventory& inventory) : loop_(loop), inventory_(inventory), call_ended_(loop) {}

  Status CheckServed(const std::string& resource) const;
  Task<Semaphore::Permit> AwaitTurn(PodUid uid, std::string resource);
  Task<Result<std::vector<std::string>>> GetPreferredAllocation(PodUid uid, std::string resource, DeviceWish wish);
  Task<Result<std::string>> Allocate(PodUid uid, std::string resource, DeviceIds ids);
  Task<Status> PreStartContainer(PodUid uid, std::string resource, DeviceIds ids);
  // A call outlasts a pod that stops waiting, since a plugin may work on the devices until it answers.
  Task<> AwaitEndOfCalls(PodUid uid);

  // What the pod waits for; or empty.
  std::string Activity(const PodUid& uid) const;
  void WriteMetrics(MetricsWriter& out) const;

 private:
  using Activities = std::multimap<PodUid, std::string>;
  class Shown;

  template <class T>
  using Request = std::function<Task<Result<T>>(DevicePlugin&)>;

  template <class T>
  Task<Result<T>> Call(PodUid uid, std::string resource, std::string_view method, Request<T> call);
  template <class T>
  Task<> SeeThrough(PodUid uid, std::string resource, std::string_view method, Request<T> call,
                    std::shared_ptr<Outcome<Result<T>>> answer);

  Loop& loop_;
  DeviceInventory& inventory_;
  Activities activities_;
  std::map<std::string, Histogram> allocate_times_;
  std::multiset<PodUid> under_way_;
  Condition call_ended_;
  TaskGroup calls_;
};

}  // namespace podloop
