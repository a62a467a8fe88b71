#pragma once

#include <functional>
#include <span>

#include "agent/apps/plan/plan.h"

namespace podloop::apps {

struct ReportFacts {
  const AppState& state;
  const Blueprints& blueprints;
  const std::map<std::string, Standing>& standings;
  WallTime now;
  std::string obstacle;  // What the next revision's gate waits for.
  std::vector<ServiceReport> services;
  // Why the pod is not ready; empty if it is.
  std::function<std::string(const PodUid&)> explain;
};

// As a sentence; empty if none has one.
std::string FirstProblemOf(std::span<const ServiceReport> services);
// All but the name and the folder's problems.
AppReport Describe(const ReportFacts& facts);

}  // namespace podloop::apps
