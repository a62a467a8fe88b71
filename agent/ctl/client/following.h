#pragma once

// Requests that ride out a restart of the agent.

#include "agent/ctl/client/client.h"

namespace podloop::ctl {

struct Patience {
  Client::Limit limit;           // For the whole wait.
  Duration absence = 30s;        // For an agent that has gone.
  bool agent_was_there = false;  // Then not even the first try fails for want of one.
};

// Hands on the JSON lines of `target`, and gives the last by the end or by the limit. It is null if there was none.
Result<json::value> Follow(Client& client, const std::string& target, Patience patience,
                           const std::function<void(JsonView)>& receive);
// For a request that may be made twice.
Result<json::value> CallAgainIfLost(Client& client, const HttpRequest& request, Duration absence);

}  // namespace podloop::ctl
