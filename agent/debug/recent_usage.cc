#include "agent/debug/recent_usage.h"

namespace podloop::debug {

Task<Result<NodeUsage>> RecentUsage::Get() {
  while (!reading_) {
    if (taking_.empty()) taking_.Spawn(Take());
    if (!reading_) co_await taken_.Wait();
  }
  co_return *reading_;
}

Task<> RecentUsage::Take() {
  Result<NodeUsage> reading = co_await stats_.Gather(/*with_rates=*/true);
  reading_ = std::move(reading);
  expiry_.Start(kKept);
  taken_.Notify();
}

}  // namespace podloop::debug
