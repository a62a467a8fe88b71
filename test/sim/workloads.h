#pragma once

#include <string>

#include "base/loop/loop.h"
#include "test/fakecri/fake_types.h"

namespace podloop {

// Chance, drawn from the simulation's one seed.
class Dice {
 public:
  explicit Dice(Loop& loop) : loop_(loop) {}
  size_t Below(size_t limit) { return loop_.Random() % limit; }
  bool OneIn(size_t odds) { return Below(odds) == 0; }
  Duration UpTo(Duration limit) { return loop_.Jitter(limit); }
  template <class Range>
  const auto& Pick(const Range& range) {
    return *std::next(std::begin(range), static_cast<ptrdiff_t>(Below(std::size(range))));
  }

 private:
  Loop& loop_;
};

// A container's command says how it acts: `serve` runs until stopped, `work` ends by itself, `broken` always crashes.
enum class Flavour {
  kAny,
  kGuardedGood,  // Always restarts, and has podloop.io/revert-after.
  kGuardedBad,
};

// A pod of some mix of init containers, sidecars, probes, hooks and policies. `serial` makes it differ from all others.
json::value RandomManifest(Dice& dice, std::string_view name, Flavour flavour, int serial);

// Unless `calm`, work sometimes fails and servers sometimes crash or refuse to start.
FakeBehaviour BehaviourOf(Dice& dice, const FakeContainer& container, bool calm);

}  // namespace podloop
