#pragma once

// The pure heart of the stage: from an app's revisions, its pods' statuses and the time to the pods that it wants now.

#include "agent/apps/plan/app_state.h"
#include "agent/apps/plan/blueprint.h"

namespace podloop::apps {

struct PodFacts {
  bool known = false;  // It has a status.
  bool ready = false;
  bool stopped = false;  // By the operator.
  bool gone = false;     // Of a pod that is leaving: nothing of it is left.
  bool stuck = false;    // It does no work: it waits for room, or for a container that has failed or cannot start.
  int restarts = 0;
  int failures = 0;         // Its restarts, and the one that it waits for.
  bool succeeding = false;  // Its containers have done their work, so that only its end has yet to be stored.
  std::map<std::string, int> exit_codes;  // Of the containers whose last attempt has failed.
  // These two are set once its end is on disk.
  std::optional<Phase> end;
  bool disrupted = false;
};

// A pod that runs on from before its app's record was lost.
struct Stray {
  PodUid uid;
  std::string ns;
  std::string name;
};

struct Scene {
  std::string app;
  Blueprints blueprints;  // Of every revision in use.
  std::map<PodUid, PodFacts> pods;
  TimePoint now;
  TimePoint trial_now;  // It stands still while the runtime is down.
  WallTime wall_now;
  std::string service_problem{};  // During a release: why the kernel lacks the rules of its Services.
  std::optional<std::vector<Stray>> strays{std::in_place};  // Nothing if they are not known yet.
};

// What is measured on the monotonic clock, and so begins afresh with each agent.
struct Timings {
  struct Progress {
    int best = 0;
    Duration stalled{};
    std::optional<TimePoint> stalled_at;  // By `trial_now`, if it was stalled at the last turn.
  };
  std::map<std::string, TimePoint> since;
  int progress_of = 0;  // A revision.
  std::map<std::string, Progress> progress;
};

// How far a workload's replicas are.
struct Standing {
  int wanted = 0;
  int ready = 0;
  int updated = 0;
  int available = 0;  // Of the updated.
  int outdated = 0;
  bool proving = false;  // A new pod is Ready, and has yet to stay so.
  bool held = false;     // It waits for a pod to go, or for the operator.
  std::optional<Duration> fails_in;

  bool IsDone() const { return available == wanted && updated == wanted && outdated == 0; }
};

struct Note {
  bool warning = false;
  std::string reason;
  std::string message;
};

// A revision has failed, and these pods show why.
struct Failure {
  int revision = 0;
  std::vector<PodUid> pods;
};

struct Step {
  AppState state;
  Timings timings;
  std::optional<TimePoint> wake_at;
  std::map<std::string, Standing> standings;  // By title.
  std::vector<Note> notes;
  std::vector<Failure> failures;
  // For the loop, once the state is on disk. Each is named again until it is done.
  std::vector<PodUid> to_stop;
  std::vector<PodUid> to_start;
};

// Call it again once a changed state is on disk and the loop has been told.
Step Plan(AppState state, Timings timings, const Scene& scene);

}  // namespace podloop::apps
