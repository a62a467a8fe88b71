#pragma once

#include <memory>

#include "agent/cluster/pods/mirrors.h"
#include "agent/cluster/pods/offline_pods.h"
#include "agent/cluster/pods/pod_source.h"
#include "agent/cluster/pods/status_writer.h"

namespace podloop {

// The pods' side of a cluster: pods in; statuses, final deletes and mirror pods out.
class ClusterPods {
 public:
  struct Parts {
    ApiServer& api;
    std::string node_name;
    PodSink& sink;
    StatusManager& statuses;
    const PodDirectory& directory;
    Checkpoints* offline_copy = nullptr;  // Set under --offline-autonomy.
  };

  explicit ClusterPods(const Parts& parts)
      : offline_(parts.offline_copy == nullptr ? nullptr
                                               : std::make_unique<OfflinePods>(parts.api.loop(), *parts.offline_copy,
                                                                               parts.statuses, parts.sink)),
        source_(parts.api, parts.node_name, offline_ ? *offline_ : parts.sink),
        writer_(parts.api, source_, parts.statuses),
        mirrors_(parts.api, parts.node_name, source_, parts.statuses, parts.directory) {}

  // Pods are listed only after the Node has been, since admission needs its labels. `uid` is empty if there is none.
  void NodeHeard(const std::string& uid) {
    source_.Start();
    mirrors_.SetNodeUid(uid);
  }

  PodSource& source() { return source_; }
  bool listed() const { return source_.listed(); }
  bool running_offline_copy() const { return offline_ && offline_->running_copy(); }
  size_t status_backlog() const { return writer_.backlog(); }

 private:
  std::unique_ptr<OfflinePods> offline_;
  PodSource source_;
  StatusWriter writer_;
  Mirrors mirrors_;
};

}  // namespace podloop
