#pragma once

// Apps and their claims as text for people. Pure.

#include "agent/ctl/views/app_diff.h"
#include "agent/ctl/views/views.h"

namespace podloop::ctl {

std::string ShowApps(const View& view, JsonView apps);
std::string ShowApp(const View& view, JsonView app);
std::string ShowAppWhy(const View& view, JsonView app);
// For the end of a release: how the Services are reached, and which Jobs go on.
std::string ShowReleased(const View& view, JsonView app);
// Each revision has `changes` as EncodeChanges makes them. With the details of revision `only`, or of each if it is 0.
std::string ShowAppHistory(const View& view, JsonView history, int only);
std::string ShowVolumes(const View& view, JsonView volumes);

json::array EncodeChanges(const std::vector<ObjectChange>& changes);
std::string ShowChanges(const Terminal& terminal, JsonView changes, size_t indent = 0);

}  // namespace podloop::ctl
