#pragma once

#include <string>

#include "runtime/cri_types.h"

namespace podloop {

// What the runtime last said of itself. RuntimeMonitor keeps it current.
struct RuntimeHealth {
  cri::Version version;
  cri::RuntimeStatus status;
  // Why the runtime cannot be used; empty when it can.
  std::string problem = "the container runtime has not answered yet";
};

}  // namespace podloop
