#pragma once

#include "agent/ctl/commands/commands.h"

namespace podloop::ctl {

// For an agent that restarts while an app is waited for.
inline constexpr Duration kAgentAbsence = 2min;
// Longer than a Deployment's default progress deadline, so that a bad release ends in its revert.
inline constexpr Duration kReleaseTimeout = 15min;

struct AppWait {
  std::string app;
  std::string goal;  // As /v1/apps/NAME/wait takes it.
  int64_t revision = 0;
  Client::Limit limit = kReleaseTimeout;
  bool hooks = false;      // Also for the hooks that follow the release.
  std::string workload{};  // Only for this one, by its title.
};

// Prints a line on standard error for each step, and gives the last word. Its state is "pending" after a timeout.
Result<json::value> AwaitApp(Client& client, const Options& options, const AppWait& wait);
inline bool IsReached(JsonView last) { return last["state"].Text() == "reached"; }
// Prints the error with the findings of the last word, and gives the exit code.
int FailWithFindings(const Options& options, std::string error, JsonView last);

}  // namespace podloop::ctl
