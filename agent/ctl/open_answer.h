#pragma once

// For what Client's blocking calls cannot do: many answers at once, and a change of protocol.

#include "agent/ctl/client.h"
#include "base/net/http_client.h"

namespace podloop::ctl {

// An answer of 200 or 101 whose body is still to be read. A refusal has the code that its status stands for.
Task<Result<HttpStream>> OpenAnswer(Client& client, HttpRequest request);
// Off the loop: an error of OpenAnswer's in the words that every command has for an agent that cannot be reached.
Error Explained(Client& client, const Error& error);

}  // namespace podloop::ctl
