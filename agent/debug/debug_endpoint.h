#pragma once

#include <functional>
#include <memory>

#include "agent/apps/interfaces/app_directory.h"
#include "agent/cluster/cluster.h"
#include "agent/plugins/registry/plugin_report.h"
#include "agent/releases/releases.h"
#include "agent/sources/report.h"
#include "agent/stats/stats.h"
#include "base/loop/channel.h"
#include "base/loop/checkpoints.h"
#include "probes/probe_manager.h"
#include "runtime/tracked_runtime.h"

namespace podloop {

struct DebugParts {
  UvLoop& loop;
  const Settings& settings;
  const NodeFacts& node;
  const RuntimeHealth& runtime_health;
  Runtime& runtime;  // Untracked: the endpoint tracks its own calls.
  CallTracker& calls;
  PodDirectory& pods;
  StatusManager& statuses;
  const ProbeManager& probes;
  Recorder& recorder;
  Releases& releases;
  Stats& stats;
  std::function<std::vector<SourceReport>()> manifests;  // One for each static source that is configured.
  std::function<std::vector<ChannelStats>()> channels;
  std::function<std::string()> health;      // Why /healthz fails; empty if it passes.
  std::function<Task<>()> rescan{};         // FileSource::Rescan, if there are manifest files.
  std::function<ClusterState()> cluster{};  // If there is a cluster.
  // ImagePuller::ProviderWaits.
  std::function<std::vector<std::pair<PodPtr, std::string>>()> provider_waits{};
  std::function<std::vector<PluginReport>()> plugins{};
  // That of new pods. Nothing while the agent is to ask the runtime before it makes the next.
  std::function<std::optional<CgroupDriver>()> cgroup_driver{};
  AppDirectory* apps = nullptr;                          // Null without --apps-dir, and on a cluster's node.
  std::function<Task<>(std::string name)> rescan_app{};  // AppFolder::Rescan.
  Checkpoints* checkpoints = nullptr;                    // Without them, events end with the agent.
};

// Serves what podloopctl needs on the root-only socket, and a read-only part of it, with the web page, on the debug
// address. It keeps the timeline, so open it before the loop runs.
class DebugEndpoint {
 public:
  static Result<std::unique_ptr<DebugEndpoint>> Open(DebugParts parts);
  virtual ~DebugEndpoint() = default;

  // Of the debug address; 0 without one.
  virtual int port() const = 0;
  // One sentence on why the pod is not ready, which anyone may read. Empty if it is ready or unknown.
  virtual std::string Explain(const PodUid& uid) const = 0;
  // Hands the events that still wait to the checkpoints. Call it before they are flushed for the last time.
  virtual void SaveEvents() = 0;
};

}  // namespace podloop
