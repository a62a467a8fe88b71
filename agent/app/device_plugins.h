#pragma once

#include "agent/plugins/devices/device_allocator.h"
#include "agent/plugins/devices/registration_socket.h"
#include "agent/plugins/registry/plugin_registry.h"
#include "api/settings.h"
#include "base/log.h"
#include "runtime/spec/pod_paths.h"

namespace podloop {

// Device plugins on this machine. Declare it before the core and the registry, whose tasks run inside it.
class DevicePlugins {
 public:
  DevicePlugins(UvLoop& loop, const PathSettings& paths, NodeFacts& node, std::function<void()> on_offers)
      : loop_(loop) {
    if (HasDevicePluginAgent(folder_)) {
      log::Warn("another agent listens in {}, so this one takes no device plugins", folder_);
    } else {
      allocator_.emplace(loop, node,
                         DeviceLedger::Disks{CheckpointFolder(kParent), CheckpointFolder(StateFolder(paths))},
                         GrpcDevicePlugins(loop), std::move(on_offers));
    }
  }

  // Null if this agent takes no device plugins.
  DeviceAllocator* allocator() { return allocator_ ? &*allocator_ : nullptr; }

  void AddTo(std::vector<Allocator*>& allocators) {
    if (allocator_) allocators.push_back(&*allocator_);
  }

  void Start(PluginRegistry& registry) {
    if (!allocator_) return;
    registry.AddHandler(kDevicePluginType, allocator_->plugins());
    auto server = ServeDeviceRegistration(loop_, folder_, allocator_->plugins());
    if (!server) return log::Warn("device plugins cannot register: {}", server.error().message);
    server_ = std::move(*server);
  }

  void WriteMetrics(MetricsWriter& out) const {
    if (allocator_) allocator_->WriteMetrics(out);
  }

 private:
  // Plugins have it compiled in, so as with the kubelet it does not follow --root-dir.
  static constexpr const char* kParent = "/var/lib/kubelet";

  UvLoop& loop_;
  std::string folder_ = fmt::format("{}/{}", kParent, DeviceLedger::kFolder);
  std::optional<DeviceAllocator> allocator_;
  std::unique_ptr<rpc::OnDemandServer> server_;
};

}  // namespace podloop
