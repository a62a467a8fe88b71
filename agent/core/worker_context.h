#pragma once

#include "agent/core/pod_records.h"
#include "api/event.h"
#include "api/node.h"
#include "probes/probe_manager.h"
#include "runtime/images/image_puller.h"
#include "runtime/pleg.h"
#include "runtime/pod_host.h"
#include "runtime/runtime_monitor.h"
#include "runtime/tracked_runtime.h"
#include "status/status_manager.h"

namespace podloop {

// What the sync loop needs from outside. `main` passes the real things and the simulator its own.
struct CoreParts {
  Loop& loop;
  Runtime& runtime;  // Untracked: each pod gets its own tracked view of it.
  CallTracker& calls;
  RuntimeMonitor& monitor;
  ProcessWatcher& processes;
  ImagePuller& images;
  PodHost& host;
  Prober& prober;
  StatusManager& status;
  Checkpoints& checkpoints;
  Recorder& recorder;
  const NodeFacts& node;
  NodeSettings node_settings;
  SyncSettings sync;
  // The configured sources, each with what answers its pods' references.
  std::map<Source, References*> sources;
  // Awaited for each exited instance before its files are removed.
  std::function<Task<>(PodPtr, Instance)> keep_evidence{};
};

struct WorkerMetrics {
  struct Starts {
    uint64_t tried = 0;
    std::map<std::string, uint64_t> failed;  // By waiting reason.
  };
  Starts sandboxes;
  std::map<ContainerRole, Starts> containers;
  Histogram syncs;
  Histogram pod_starts;
  uint64_t orphans = 0;

  WorkerMetrics();
  void Write(MetricsWriter& writer) const;
};

// What all pod workers share.
struct WorkerContext : CoreParts {
  Pleg& pleg;
  ProbeManager& probes;
  PodRecords& records;
  WorkerMetrics& metrics;

  void Record(const Pod& pod, Event::Kind kind, std::string reason, std::string message,
              std::string container = "") const {
    recorder.Send(&pod, Event{kind, std::move(reason), std::move(message), std::move(container)});
  }
};

}  // namespace podloop
