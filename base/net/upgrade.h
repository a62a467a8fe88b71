#pragma once

// Passes a client's request for another protocol on to a server, and then carries the bytes without reading them.

#include "base/net/http_client.h"
#include "base/net/http_server.h"

namespace podloop {

// Replays the request, less its body, at `url`, whose certificate is not checked. Unless the answer is 101, its body
// has been read.
Task<Result<HttpStream>> RelayUpgrade(UvLoop& loop, std::string url, const HttpExchange& exchange);
// Hands the server's 101 to the client and copies both ways until either ends. It closes neither.
Task<> JoinUpgraded(Loop& loop, HttpStream& server, HttpExchange& exchange);

}  // namespace podloop
