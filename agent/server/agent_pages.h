#pragma once

// What the agent says of itself on the HTTPS port.

#include <string>

#include "api/settings.h"
#include "base/net/http_server.h"

namespace podloop {

// /statusz
std::string StatusPage(WallTime now);
// /flagz: the value in effect for each flag that the configuration file can also set, and for those that say where
// the node's files are. It hides what /configz hides.
std::string FlagsPage(const Settings& settings);
// PUT /debug/flags/v sets the log level until the agent restarts.
void ServeDebugFlags(const Settings& settings, HttpExchange& exchange);

}  // namespace podloop
