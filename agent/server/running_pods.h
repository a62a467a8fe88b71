#pragma once

#include "base/net/http_server.h"
#include "runtime/runtime.h"

namespace podloop {

// /runningpods: the pods as the runtime has them.
Task<> ServeRunningPods(Runtime& runtime, HttpExchange& exchange);

}  // namespace podloop
