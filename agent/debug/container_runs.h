#pragma once

#include "agent/debug/routes.h"

namespace podloop::debug {

// A copy of what a request needs of one container, which stays valid while the loop turns.
struct Runs {
  PodPtr pod;  // Null if it is absent.
  std::string container;
  std::optional<Instance> current;
  std::optional<Instance> previous;
  std::string waits;     // Why there is no current one.
  bool leaving = false;  // The pod is being removed, which takes its instances and their logs first.
};

// Of the container that the request names, or else the pod's default one.
Result<Runs> RunsOf(const Request& request, const PodName& name);

}  // namespace podloop::debug
