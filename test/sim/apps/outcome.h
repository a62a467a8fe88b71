#pragma once

// How the apps must stand once faults have stopped. Each function that gives text says what is still amiss, or nothing.

#include "test/sim/apps/app_history.h"

namespace podloop {

// The app's charts, oldest first, whose replicas are just those that run.
std::vector<size_t> ChartsThatRun(const AppNode& node, const AppHistory& history, const std::string& app);
std::string UnsettledApp(const AppNode& node, const AppHistory& history, const std::string& app);
// For when every app is Ready or gone.
std::string LeftOverOfApps(const AppNode& node);

}  // namespace podloop
