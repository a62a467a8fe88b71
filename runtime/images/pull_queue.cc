#include "runtime/images/pull_queue.h"

#include <limits>

namespace podloop {

PullQueue::PullQueue(Loop& loop, const ImageSettings& settings)
    : loop_(loop),
      slots_(loop, settings.max_parallel_pulls > 0 ? settings.max_parallel_pulls : std::numeric_limits<int>::max()),
      rate_(RateLimit::PerSecond(settings.pulls_per_second, settings.pull_burst)) {}

}  // namespace podloop
