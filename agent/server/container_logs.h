#pragma once

#include "agent/loop/interfaces/pod_directory.h"
#include "api/settings.h"
#include "base/net/http_server.h"

namespace podloop {

// /containerLogs/<namespace>/<pod>/<container>
Task<> ServeContainerLogs(Loop& loop, const PodDirectory& pods, const PathSettings& paths, HttpExchange& exchange);

}  // namespace podloop
