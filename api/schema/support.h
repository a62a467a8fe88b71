#pragma once

// Where podloop offers less than Kubernetes.

#include <string>
#include <vector>

#include "api/pod.h"

namespace podloop {

struct Refusal {
  std::string path;  // Below the spec.
  std::string reason;
};
struct Gaps {
  // Each valid field that podloop cannot honour, and each unknown one that could restrict the pod or decide its health.
  std::vector<Refusal> refusals;
  std::vector<std::string> unknown;  // The paths of all other fields that it does not know.
};
Gaps FindGaps(JsonView spec, Source source);

}  // namespace podloop
