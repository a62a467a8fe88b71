#pragma once

#include <string>

#include "api/settings.h"
#include "base/net/http_server.h"

namespace podloop {

// /logs/<path>: the files and listings below `folder`, and node log queries.
Task<> ServeNodeLogs(UvLoop& loop, const Settings& settings, std::string folder, HttpExchange& exchange);

}  // namespace podloop
