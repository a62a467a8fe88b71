#pragma once

#include "agent/app/node_basics.h"
#include "agent/cluster/cluster.h"
#include "agent/plugins/csi/storage.h"
#include "agent/plugins/dra/dynamic_resources.h"
#include "agent/plugins/registry/plugin_registry.h"
#include "runtime/host/linux_pod_host.h"

namespace podloop {

// CSI and DRA, which only a cluster's node has. Until Open it does nothing. Declare it before the core and the
// registry, whose tasks run inside it.
class ClusterPlugins {
 public:
  using Evict = std::function<void(const PodUid&, Cause)>;

  Status Open(NodeBasics& basics, Cluster& cluster, LinuxPodHost& host, PluginRegistry& registry, Evict evict) {
    const std::string& root_dir = basics.settings.paths.root_dir;
    const std::string& node_name = basics.node.name;
    const csi::Layout layout{root_dir};
    csi_.emplace(csi::Storage::Parts{cluster.api(), cluster.node(), basics.recorder, node_name, layout,
                                     basics.settings.cluster.volume_stats_period, csi::RealDisk(layout, node_name),
                                     csi::GrpcDial(basics.loop), std::move(evict)});
    host.AddVolumeDriver(csi_->volumes());
    registry.AddHandler(kCsiPluginType, csi_->plugins());

    auto dra = dra::DynamicResources::Open(cluster.api(), node_name, CheckpointFolder(root_dir),
                                           dra::GrpcEndpoints(basics.loop));
    if (!dra) return dra.error();
    dra_ = std::move(*dra);
    registry.AddHandler(kDraPluginType, dra_->handler());
    return {};
  }

  void AddTo(std::vector<Allocator*>& allocators) {
    if (dra_) allocators.push_back(&dra_->allocator());
  }

  std::vector<VolumeUsage> UsageOf(const PodUid& uid) { return csi_ ? csi_->UsageOf(uid) : std::vector<VolumeUsage>(); }

  void WriteMetrics(MetricsWriter& out) const {
    if (csi_) csi_->WriteMetrics(out);
    if (dra_) dra_->WriteMetrics(out);
  }

 private:
  std::optional<csi::Storage> csi_;
  std::unique_ptr<dra::DynamicResources> dra_;
};

}  // namespace podloop
