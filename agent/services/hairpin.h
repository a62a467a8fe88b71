#pragma once

#include "agent/services/network.h"
#include "base/loop/async.h"

namespace podloop::services {

// Lets pods reach themselves through a Service. Requests that come while the kernel is being asked share one more call.
class Hairpin {
 public:
  explicit Hairpin(Network& network) : network_(network) {}

  // For the pods that are on the bridge now.
  void Allow(const std::string& interface);

 private:
  Task<> Run();

  Network& network_;
  std::set<std::string> wanted_;
  TaskGroup tasks_;
};

}  // namespace podloop::services
