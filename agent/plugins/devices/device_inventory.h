#pragma once

#include "agent/plugins/devices/device_ledger.h"
#include "agent/plugins/devices/device_resource.h"
#include "agent/plugins/registry/plugin_handler.h"
#include "base/broadcast.h"

namespace podloop {

// Registers device plugins, and knows each resource that one has ever served here.
class DeviceInventory final : public PluginHandler {
 public:
  using Resources = std::map<std::string, DeviceResource, std::less<>>;

  DeviceInventory(Loop& loop, DeviceLedger& ledger, DevicePluginAt plugin_at);

  // Also for a plugin that calls the agent, whose `id` is 0 and which is never deregistered.
  Task<Status> Register(Plugin plugin) override;
  void Deregister(const Plugin& plugin, const Plugin* successor) override;

  // None is ever removed.
  Resources& resources() { return resources_; }
  const Resources& resources() const { return resources_; }
  [[nodiscard]] Subscription OnChange(std::function<void(const std::string& resource)> listener) {
    return changes_.Subscribe(std::move(listener));
  }
  uint64_t registrations(const std::string& resource) const;

 private:
  Status Check(const Plugin& plugin) const;
  DeviceResource& Know(const std::string& name);
  void NoteChange(const std::string& name);

  Loop& loop_;
  DeviceLedger& ledger_;
  DevicePluginAt plugin_at_;
  Broadcast<const std::string&> changes_;
  std::map<std::string, uint64_t> registrations_;
  Resources resources_;
};

}  // namespace podloop
