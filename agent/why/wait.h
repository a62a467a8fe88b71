#pragma once

#include <span>

#include "agent/why/why.h"

namespace podloop::debug {

enum class Goal { kReady, kFinished, kStopped };

struct Progress {
  enum class State {
    kPending,
    kAbsent,    // It may yet appear.
    kHopeless,  // Only the operator can change that.
    kReached,
  };
  State state = State::kPending;
  Finding finding;
  int exit_code = 0;  // Of a pod that has finished.
};
std::string_view Name(Progress::State state);

// How far the revision that is now in the file has come. An earlier one that is ready or finished does not count.
Progress Judge(const Facts& facts, Goal goal);
// The index of the one that speaks for all: they have reached their goal if it has. `all` is not empty.
size_t FurthestBehind(std::span<const Progress> all);
// The loop has the revision that the release stage last gave it.
bool HasArrived(const Facts& facts);

}  // namespace podloop::debug
