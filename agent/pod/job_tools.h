#pragma once

#include "agent/pod/pod_records.h"
#include "agent/pod/start_turnstiles.h"
#include "agent/pod/worker_metrics.h"
#include "agent/resources/allocators.h"
#include "probes/prober.h"
#include "runtime/groups/shim_groups.h"
#include "runtime/images/image_puller.h"
#include "runtime/pleg/pleg.h"
#include "runtime/pod_host.h"
#include "runtime/runtime_health.h"
#include "runtime/tracked_runtime.h"

namespace podloop {

// What jobs act on.
struct JobTools {
  Loop& loop;
  Runtime& runtime;  // Untracked: each pod gets its own tracked view of it.
  const RuntimeHealth& runtime_health;
  CallTracker& calls;
  Pleg& pleg;
  ShimGroups& groups;
  StartTurnstiles& starts;
  ImagePuller& images;
  PodHost& host;
  Allocators& allocators;
  Prober& prober;
  PodRecords& records;
  Recorder& recorder;
  WorkerMetrics& metrics;
  // The configured sources, each with what answers its pods' references.
  std::map<Source, References*> sources;
  // Awaited for each exited instance before its files are removed.
  std::function<Task<>(PodPtr, Instance)> keep_evidence;
  // Awaited before a process is told to stop. It may be empty.
  std::function<Task<>(PodUid)> withdraw;

  TrackedRuntime RuntimeOf(PodPtr pod) const { return {runtime, calls, std::move(pod)}; }
  References& ReferencesOf(const Pod& pod) const { return *sources.at(pod.source); }
};

}  // namespace podloop
