#include "runtime/deadlines.h"

#include <algorithm>

namespace podloop {
namespace {

// For what the kubelet lets run for ever. Long enough for a large image on a slow link.
constexpr Duration kUntimedLimit = 6h;

}  // namespace

Duration TimeLimitOf(Operation operation, Duration request_timeout, Seconds asked_wait) {
  if (operation == Operation::kRunSandbox) return 2 * request_timeout;
  const bool untimed = operation == Operation::kPullImage || (operation == Operation::kExecSync && asked_wait <= 0s);
  return request_timeout + (untimed ? kUntimedLimit : Duration(std::min(asked_wait, kLongestWait)));
}

}  // namespace podloop
