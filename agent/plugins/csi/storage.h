#pragma once

#include "agent/plugins/csi/volumes.h"

namespace podloop::csi {

// All of CSI on a cluster's node. Without drivers and volumes it has no timer and no connection.
class Storage {
 public:
  struct Parts {
    ApiServer& api;
    NodeWatch& node;
    Recorder& recorder;
    std::string node_name;
    Layout layout;
    Duration stats_period;
    std::shared_ptr<Disk> disk;
    Dial dial;
    std::function<void(const PodUid&, Cause)> fail_pod;
  };

  explicit Storage(Parts parts)
      : layout_(std::move(parts.layout)),
        listing_(parts.api, parts.node, parts.node_name),
        drivers_(parts.api, listing_, std::move(parts.dial)),
        attachments_(parts.api, parts.node, parts.node_name),
        meter_(parts.api.loop(), drivers_, layout_, parts.stats_period),
        volumes_({parts.api, parts.recorder, drivers_, attachments_, meter_, layout_, parts.node_name,
                  std::move(parts.disk), std::move(parts.fail_pod)}) {}

  PluginHandler& plugins() { return drivers_; }
  VolumeDriver& volumes() { return volumes_; }
  std::vector<VolumeUsage> UsageOf(const PodUid& pod) const { return meter_.UsageOf(pod); }

  void WriteMetrics(MetricsWriter& out) const {
    drivers_.WriteMetrics(out);
    volumes_.WriteMetrics(out);
    meter_.WriteMetrics(out);
  }

 private:
  Layout layout_;
  NodeListing listing_;
  Drivers drivers_;
  Attachments attachments_;
  VolumeMeter meter_;
  Volumes volumes_;
};

}  // namespace podloop::csi
