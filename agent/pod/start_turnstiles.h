#pragma once

#include <map>
#include <string>

#include "base/loop/turnstile.h"

namespace podloop {

// Bounds the starts that are under way. Each holds tens of kilobytes while the runtime works on it, and more at once
// make the runtime no faster. A pass is kept until its start has ended.
class StartTurnstiles {
 public:
  static constexpr size_t kWidth = 20;  // Enough for the five shared shims of a full node to work side by side.

  explicit StartTurnstiles(Loop& loop);

  Task<Turnstile::Pass> EnterForSandbox() { return sandboxes_.Enter(); }
  // `group` is empty for a pod that has a shim of its own.
  Task<Turnstile::Pass> EnterForContainer(std::string group);

 private:
  std::shared_ptr<Turnstile> TurnstileOf(const std::string& group);

  Loop& loop_;
  Turnstile sandboxes_;
  Turnstile containers_;
  std::map<std::string, std::weak_ptr<Turnstile>> shims_;  // Each is kept by its waiters and its passes.
};

}  // namespace podloop
