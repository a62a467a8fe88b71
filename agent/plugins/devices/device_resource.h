#pragma once

#include <list>
#include <optional>

#include "agent/plugins/devices/device_plugin.h"
#include "base/loop/async.h"

namespace podloop {

// One extended resource and the instances of its plugin. The newest that has listed its devices serves, so one that
// hangs does not displace one that works, and an older one takes over if its replacement dies.
class DeviceResource {
 public:
  struct Instance {
    uint64_t registry_id = 0;  // 0 if it has called Register.
    std::string endpoint;
    std::shared_ptr<DevicePlugin> plugin;
    DevicePluginOptions options;
  };

  // `on_change` is called when devices(), serving() or is_given_up() may have changed.
  DeviceResource(Loop& loop, std::string name, std::function<void()> on_change);

  void Add(Instance instance);
  void Remove(uint64_t registry_id);

  // Null while no plugin serves.
  const Instance* serving() const { return serving_ != nullptr ? &serving_->instance : nullptr; }
  // While no plugin serves, the last list stays for five minutes, with nothing healthy in it.
  const DeviceList& devices() const { return devices_; }
  bool IsHealthy(const std::string& id) const;
  bool is_given_up() const { return serving_ == nullptr && !give_up_.due(); }
  // Why no plugin serves.
  std::string Absence() const;
  Task<> AwaitReplacementOf(std::shared_ptr<DevicePlugin> plugin);
  // Plugins count on the kubelet's admitting one pod at a time.
  Semaphore& turn() { return turn_; }

 private:
  struct Stream {
    Instance instance;
    std::optional<DeviceList> list;
    bool ended = false;
    TaskGroup reader;
  };

  Task<> Read(Stream& stream);
  void Take(Stream& stream, DeviceList list);
  void Elect();

  std::string name_;
  std::function<void()> on_change_;
  DeviceList devices_;
  std::string last_end_;
  const Stream* serving_ = nullptr;
  Condition replaced_;
  Semaphore turn_;
  Timer give_up_;
  Timer sweep_;
  std::list<Stream> streams_;  // The newest last.
};

}  // namespace podloop
