#pragma once

#include <string>

#include "agent/cluster/node/node_object.h"
#include "agent/cluster/node/node_watch.h"
#include "runtime/runtime.h"

namespace podloop {

// Registers the Node, keeps its status true, and hands its pod CIDR to the runtime. It compares with the server's
// copy and not with what it last sent, so it undoes the Unknown that the cluster writes after missed heartbeats.
class NodeReporter {
 public:
  // `labels` are those that the node registers with.
  NodeReporter(ApiServer& api, NodeWatch& watch, NodeSources state, StringMap labels, Runtime& runtime,
               Recorder& recorder);

  // Compares now, and not only every nodeStatusUpdateFrequency.
  void Wake();

 private:
  Task<> ReportForever();
  Task<> Register();
  Task<Status> Report();
  Task<> FollowRuntime();
  Task<> ApplyPodCidr();
  void AnnounceCordon();

  ApiServer& api_;
  Loop& loop_;
  NodeWatch& watch_;
  NodeSources state_;
  StringMap labels_;
  Runtime& runtime_;
  Recorder& recorder_;
  TimePoint report_due_;
  std::pair<uint64_t, uint64_t> last_sent_;  // The fingerprint of what was wanted, and the version that came of it.
  std::string applied_cidr_;
  LastFailure cidr_failure_;
  bool cordoned_ = false;
  bool woken_ = false;
  Condition wake_;
  Subscription node_changes_;
  TaskGroup tasks_;
};

}  // namespace podloop
