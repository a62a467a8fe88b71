#pragma once

#include <array>
#include <map>
#include <string>

#include "api/pod.h"

namespace podloop {

// What no agent could have got right. Each is granted for one run of a container or one status, never for a whole
// pod or seed. docs/internals/simulator.md explains them.
enum class Excuse { kRecordLost, kNotYetStored, kOrphanStart, kExitRacedStop, kExitCodeLost };
inline constexpr auto kExcuseNames = std::to_array<std::string_view>(
    {"record lost", "not yet stored", "orphan start", "exit raced stop", "exit code lost"});

struct ExcuseTally {
  uint64_t guarded = 0;  // Checks that could plead it.
  uint64_t covered = 0;  // Those that would have passed whatever the agent had done.
  uint64_t needed = 0;   // Those that passed only thanks to it.

  void operator+=(const ExcuseTally& more) {
    guarded += more.guarded;
    covered += more.covered;
    needed += more.needed;
  }
};
using ExcuseTallies = std::map<std::pair<Excuse, std::string_view>, ExcuseTally>;  // By excuse and rule.

// The first broken rule of a seed, and the excuses that were granted.
class Referee {
 public:
  struct Plea {
    Excuse excuse;
    bool applies;
  };
  // With pleas, `rule` must be a literal.
  void Expect(bool holds, const Pod* pod, std::string_view rule, std::initializer_list<Plea> pleas = {});

  const std::string& violation() const { return violation_; }
  const ExcuseTallies& excuses() const { return excuses_; }

 private:
  std::string violation_;
  ExcuseTallies excuses_{};
};

}  // namespace podloop
