#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/pod.h"
#include "api/reason.h"

namespace podloop {

// One version of a pod that has been given to the loop.
struct Revision {
  int number = 0;
  std::string hash;    // Pod::manifest_hash
  std::string config;  // ConfigOf, which is never shown. Also empty while it is not known.
  // The objects, such as "ConfigMap tax", that it began with in another form than the revision before it had.
  std::vector<std::string> changed_data;
  WallTime started_at;
  WallTime ready_at;    // When it first became Ready or succeeded; not set if it never has.
  StringMap image_ids;  // By container, as of then.
  // Why it was rolled back, with what its status showed; empty if it was not.
  std::string rejection;
  WallTime rejected_at;
  bool reverted = false;  // By podloop.io/revert-after, not by the operator.
  // It was replaced while it served under restartPolicy OnFailure, so it is no job.
  bool interrupted_server = false;

  bool WasReady() const { return ready_at != WallTime(); }
};

enum class ReleaseState {
  kCurrent,     // What the file says is what runs.
  kChecking,    // The file has changed, and podloop is checking or switching. It passes by itself.
  kWaiting,     // The old revision runs until `waits_for` is resolved.
  kRolledBack,  // An earlier revision runs until the file's pod next changes.
  kRemoved,     // No file names the pod any more.
};

struct ReleaseReport {
  std::string ns;
  std::string name;  // Without the node suffix.
  ReleaseState state = ReleaseState::kCurrent;
  PodPtr wanted;            // What the file says; null for kRemoved.
  PodPtr running;           // What the loop has been given; may be null.
  int wanted_revision = 0;  // Until it starts, the number that it will get.
  int running_revision = 0;
  Cause waits_for;                     // For kWaiting.
  std::optional<Duration> reverts_in;  // While the running revision is on trial.
  int rollback_target = 0;             // 0 if there is none.
  std::vector<Revision> revisions;     // Oldest first.
};

// How one instance of a container ended.
struct ExitEvidence {
  int revision = 0;  // 0 if it is not in the history.
  PodUid pod;
  std::string container;
  ContainerId id;
  int attempt = 0;
  std::string image;
  int exit_code = 0;
  std::string reason;
  std::string message;
  WallTime started_at;
  WallTime finished_at;
  std::string log;  // Its last lines, as it wrote them.
};

}  // namespace podloop
