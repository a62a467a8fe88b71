#include "agent/services/hairpin.h"

#include "base/log.h"

namespace podloop::services {

void Hairpin::Allow(const std::string& interface) {
  wanted_.insert(interface);
  if (tasks_.empty()) tasks_.Spawn(Run());
}

Task<> Hairpin::Run() {
  while (!wanted_.empty()) {
    std::vector<std::string> interfaces(wanted_.begin(), wanted_.end());
    wanted_.clear();
    const Status allowed = co_await network_.AllowHairpin(std::move(interfaces));
    if (!allowed) log::Warn("a pod may not reach itself through its Service: {}", allowed.error().message);
  }
}

}  // namespace podloop::services
