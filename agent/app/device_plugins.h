#pragma once

#include "agent/plugins/devices/device_allocator.h"
#include "agent/plugins/devices/registration_socket.h"
#include "agent/plugins/pod_resources/pod_resources_service.h"
#include "agent/plugins/registry/plugin_registry.h"
#include "agent/sources/same_workload.h"
#include "api/settings.h"
#include "base/log.h"

namespace podloop {

// Device plugins on this machine. Declare it before the core and the registry, whose tasks run inside it.
class DevicePlugins {
 public:
  DevicePlugins(UvLoop& loop, NodeFacts& node, std::function<void()> on_offers) : loop_(loop) {
    if (HasDevicePluginAgent(folder_)) {
      log::Warn("another agent listens in {}, so this one takes no device plugins", folder_);
    } else {
      allocator_.emplace(loop, node, CheckpointFolder(kParent), GrpcDevicePlugins(loop), std::move(on_offers));
    }
  }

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

inline Granted GrantedBy(const Allocators& allocators, const Pod& pod, const Container& container) {
  Granted granted{.edits = allocators.EditsFor(pod, container)};
  for (const PluginDevice& device : allocators.HoldingsOf(pod, container).devices) ++granted.counts[device.resource];
  return granted;
}

// Null if the socket cannot be had, which keeps no pod from running.
inline std::unique_ptr<rpc::OnDemandServer> ServePodResources(UvLoop& loop, const PathSettings& paths,
                                                              const PodDirectory& pods, const Allocators& allocators) {
  auto server = rpc::OnDemandServer::Listen(loop, paths.root_dir + "/pod-resources/kubelet.sock",
                                            PodResourcesService(loop, pods, allocators));
  if (server) return std::move(*server);
  log::Warn("the pod-resources API is not served: {}", server.error().message);
  return nullptr;
}

}  // namespace podloop
