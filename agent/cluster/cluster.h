#pragma once

#include <memory>
#include <string>

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/loop/interfaces/pod_sink.h"
#include "api/event.h"
#include "api/references.h"
#include "api/settings.h"
#include "base/loop/checkpoints.h"
#include "base/loop/uv_loop.h"
#include "base/metrics.h"
#include "base/net/tls.h"
#include "runtime/runtime.h"
#include "runtime/runtime_health.h"
#include "status/status_manager.h"

namespace podloop {

class ApiServer;
class NodeWatch;
class Reviewer;

struct ClusterState {
  std::string server;
  bool connected = false;  // The last request was answered.
  bool registered = false;
  bool pods_listed = false;
  bool running_offline_copy = false;
  std::string last_error;  // Empty once the request that failed has succeeded.
};

// Makes this machine a node of the cluster that the kubeconfig names. Nothing in it waits for the API server.
class Cluster {
 public:
  struct Parts {
    UvLoop& loop;
    const Settings& settings;
    NodeFacts& node;  // Gains the Node's labels, taints and extended resources, and a cloud's addresses.
    const RuntimeHealth& runtime_health;
    Runtime& runtime;
    StatusManager& statuses;
    Recorder& recorder;
    Checkpoints& checkpoints;
  };

  // Fails if there is neither a usable kubeconfig nor a usable bootstrap kubeconfig.
  static Result<std::unique_ptr<Cluster>> Open(Parts parts);
  virtual ~Cluster() = default;

  // A second step, because the sync loop needs references() before it can be the sink.
  // `on_node_change` is called when the Node object, and so its labels, taints, resources or addresses, may have
  // changed.
  virtual void Start(PodSink& sink, const PodDirectory& directory, std::function<void()> on_node_change) = 0;
  // Ends what Start() began. Call it before the sink is destroyed.
  virtual void Stop() = 0;
  // The facts or the runtime's health have changed, so the Node is reported without waiting for its turn.
  virtual void NodeChanged() = 0;

  virtual ApiServer& api() = 0;
  virtual NodeWatch& node() = 0;
  virtual References& references() = 0;
  virtual Reviewer& reviewer() = 0;
  // Under serverTLSBootstrap, once one has been issued.
  virtual std::optional<KeyPair> ServingCertificate() const = 0;
  virtual ClusterState State() const = 0;
  virtual void WriteMetrics(MetricsWriter& out) const = 0;
};

}  // namespace podloop
