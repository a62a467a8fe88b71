#pragma once

#include "agent/app/runtime_parts.h"
#include "agent/eviction/eviction.h"
#include "agent/loop/core.h"
#include "agent/node/addresses.h"
#include "agent/node/iptables_chains.h"
#include "agent/node/network_watch.h"
#include "agent/node/pod_cidr.h"
#include "agent/node/shutdown.h"
#include "agent/stats/node_stats.h"
#include "runtime/images/image_gc.h"
#include "runtime/logs/log_rotator.h"

namespace podloop {

// What the agent does for the node beside the loop: addresses, image collection, log rotation, eviction, graceful
// shutdown and statistics.
class NodeDuties {
 public:
  struct Hooks {
    std::function<void()> on_facts;   // Something in NodeFacts has changed that pods depend on.
    std::function<void()> on_status;  // Something has changed that the Node object shows.
    std::function<std::optional<std::vector<std::string>>()> images_to_spare;
    std::function<std::vector<VolumeUsage>(const PodUid&)> volume_usage;
  };

  NodeDuties(NodeBasics& basics, RuntimeParts& runtime, Core& core, const Hooks& hooks);

  NodeAddresses& addresses() { return *addresses_; }
  NodeStats& stats() { return *stats_; }
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  void StartNetwork(std::function<void()> on_addresses);
  void StartImageGc(const Hooks& hooks);

  NodeBasics& basics_;
  RuntimeParts& runtime_;
  LogRotator rotator_;
  MachineMeter meter_;
  HostWrites host_writes_;
  std::optional<NodeAddresses> addresses_;
  std::optional<NetworkWatch> network_;
  std::optional<IptablesChains> iptables_;
  std::optional<PodCidrSetter> pod_cidr_;
  std::optional<UsedImages> used_images_;
  std::optional<ImageGc> image_gc_;
  std::optional<Eviction> eviction_;
  std::optional<GracefulShutdown> shutdown_;
  std::optional<NodeStats> stats_;
  std::vector<Subscription> links_;
};

}  // namespace podloop
