#include "runtime/images/pull_queue.h"

#include <algorithm>
#include <limits>

namespace podloop {

PullQueue::PullQueue(Loop& loop, const ImageSettings& settings)
    : loop_(loop),
      per_second_(settings.pulls_per_second),
      burst_(settings.pull_burst),
      slots_(loop, settings.max_parallel_pulls > 0 ? settings.max_parallel_pulls : std::numeric_limits<int>::max()),
      tokens_(burst_),
      tokens_at_(loop.Now()) {}

bool PullQueue::TakeToken() {
  if (per_second_ <= 0) return true;
  const double earned = ToSeconds(loop_.Now() - tokens_at_) * per_second_;
  tokens_ = std::min<double>(tokens_ + earned, std::max(burst_, 1));
  tokens_at_ = loop_.Now();
  if (tokens_ < 1) return false;
  --tokens_;
  return true;
}

}  // namespace podloop
