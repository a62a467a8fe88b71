#include "test/sim/referee.h"

#include <fmt/core.h>

namespace podloop {

void Referee::Expect(bool holds, const Pod* pod, std::string_view rule, std::initializer_list<Plea> pleas) {
  for (const auto& [excuse, applies] : pleas) {
    ExcuseTally& tally = excuses_[{excuse, rule}];
    ++tally.guarded;
    if (!applies) continue;
    ++tally.covered;
    if (!std::exchange(holds, true)) ++tally.needed;
  }
  if (holds || !violation_.empty()) return;
  violation_ = pod != nullptr ? fmt::format("{} ({:.8}): {}", pod->name, pod->uid.value, rule) : rule;
}

}  // namespace podloop
