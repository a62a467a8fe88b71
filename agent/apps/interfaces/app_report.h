#pragma once

#include "agent/apps/interfaces/service_sink.h"
#include "api/apps/app.h"

namespace podloop {

// A container that kept a release from becoming Ready.
struct ReleaseEvidence {
  std::string pod;
  std::string container;
  std::optional<int> exit_code;
  std::string log;  // Its last lines, as it wrote them. For root alone.
  bool operator==(const ReleaseEvidence&) const = default;
};

// One version of an app's folder.
struct AppRevision {
  enum class Outcome {
    kOpen,        // It waits or rolls out.
    kReady,       // It has been whole and Ready.
    kFailed,      // A hook failed, or a workload was not Ready in time. See `cause`.
    kRolledBack,  // By the operator.
    kSuperseded,  // A later one came before it was Ready.
  };
  int number = 0;
  Outcome outcome = Outcome::kOpen;
  int restores = 0;  // The revision that a rollback made it a copy of.
  WallTime created_at;
  WallTime ready_at;  // Not set if it never was.
  std::string cause;
  std::vector<ReleaseEvidence> evidence;
  bool operator==(const AppRevision&) const = default;
};

struct JobReport {
  enum class State { kWaiting, kRunning, kSucceeded, kFailed };
  std::string name;
  State state = State::kWaiting;
  int succeeded = 0;
  int failed = 0;
  std::optional<int> completions;
  WallTime started_at;
  WallTime ended_at;
  std::string cause;  // Why it waits or has failed.
};

struct WorkloadReport {
  WorkloadKind kind = WorkloadKind::kPod;
  std::string ns;
  std::string name;
  std::vector<PodUid> pods;
  bool runs_to_end = false;  // Then it has `jobs`, and none of the next four.
  int wanted = 0;
  int ready = 0;
  int updated = 0;                   // Pods of the revision that runs.
  std::optional<Duration> fails_in;  // While a release waits for it.
  std::vector<JobReport> jobs;       // Oldest first.
  std::string schedule;
  std::optional<WallTime> next_run;
  // A post-install or post-upgrade hook that the whole revision runs. It has no `jobs` until its turn has come.
  bool follows_release = false;
};

struct AppReport {
  enum class State {
    kReady,      // `running` is whole, and each of its workloads is Ready.
    kDegraded,   // It has been so, and is not now. Or there is no revision yet.
    kChecking,   // `wanted` is being checked. It passes by itself.
    kWaiting,    // Nothing changes until what `detail` names is there.
    kHooks,      // `wanted` runs its pre-install or pre-upgrade Jobs.
    kRolling,    // `running` is on its way out to the pods.
    kGoingBack,  // `wanted` has failed, and `running` is on its way back.
    kFailed,     // The first revision is not Ready in time, or its hook has failed. There is none to go back to.
    kStopped,
    kDeleting,
  };

  std::string name;
  State state = State::kDegraded;
  std::string detail;  // One sentence on what it waits for or what is wrong; empty if nothing.
  // The newest revision; 0 if there is none. A release is over when this one's outcome is not kOpen.
  int wanted = 0;
  int running = 0;                     // The one that the pods are, or are being brought to; 0 if there is none.
  int rollback_target = 0;             // 0 if there is none.
  std::vector<Problem> problems;       // Of the folder as it is now. With an error among them, it has made no revision.
  std::vector<AppRevision> revisions;  // Oldest first.
  std::vector<WorkloadReport> workloads;
  std::vector<ServiceReport> services;
  std::map<PodUid, int> pod_revisions;  // Whose template, ConfigMaps and Secrets each pod has.
  // With kWaiting: waiting alone will not mend it, as it may an image, a host path or the runtime.
  bool refused = false;
};

}  // namespace podloop
