#pragma once

#include <set>

#include "agent/why/why_app.h"

namespace podloop::debug {

struct AppGoal {
  enum class Kind {
    kReleased,  // The revision has been Ready, even if it is not now.
    kReady,
    kFinished,  // It is Ready, and its Jobs have ended. Those of a CronJob do not count.
    kStopped,   // None of its replicas runs.
    kGone,
  };
  Kind kind = Kind::kReady;
  int revision = 0;        // 0: whichever is the newest.
  bool hooks = false;      // The hooks that follow the release must succeed too.
  std::string workload{};  // A title. Once the revision has been Ready, only this one counts.
};

struct AppProgress {
  Progress::State state = Progress::State::kPending;
  std::vector<Finding> findings{};  // What stands in the way.
  bool going_back = false;          // It is hopeless, but the earlier revision is not whole again yet.
};

AppProgress JudgeApp(const AppFacts& facts, const AppGoal& goal);

// A line for whoever watches a release. It is news if its key is.
struct Step {
  std::string key;
  std::string text;
  std::string workload{};  // Its title, if the line is about one.
  bool at_rest = false;
};
std::vector<Step> StepsOf(const AppFacts& facts);
// Leaves out the workloads that have been at rest all along. `stirred` remembers the others from call to call.
std::vector<Step> WithoutUntouched(std::vector<Step> steps, std::set<std::string>& stirred);

}  // namespace podloop::debug
