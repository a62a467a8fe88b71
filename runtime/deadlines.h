#pragma once

#include "base/time.h"
#include "runtime/operation.h"

namespace podloop {

// Keeps a grace period or timeout of centuries from overflowing the clock.
inline constexpr Seconds kLongestWait = 24h * 365;

// How long a call may take. `asked_wait` is what the call itself asks the runtime to wait: a stop's grace period, or an
// exec's timeout.
Duration TimeLimitOf(Operation operation, Duration request_timeout, Seconds asked_wait = 0s);

}  // namespace podloop
