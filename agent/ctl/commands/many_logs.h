#pragma once

// The logs of many containers as whole lines, each with a prefix. One that fails is reported, and the rest go on.

#include "agent/ctl/client/pod_address.h"
#include "agent/ctl/commands/commands.h"

namespace podloop::ctl {

// What the flags ask of the logs route. For a run that began later, --tail and --since do not apply.
Query LogQuery(const Options& options, const std::string& container, bool from_start = false);

// In order of time, or with -f as they come until the containers have ended.
Result<int> ShowLogsOf(Client& client, const Options& options, const std::vector<PodAddress>& pods);
// Follows the pods that the list route gives, now and later, through their restarts.
Result<int> FollowLogsOfList(Client& client, const Options& options, const std::string& route);

}  // namespace podloop::ctl
