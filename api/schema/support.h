#pragma once

// Where podloop offers less than Kubernetes, and where it offers more.

#include "api/pod.h"
#include "api/schema/findings.h"

namespace podloop {

struct Refusal {
  std::string path;  // Below the spec.
  std::string reason;
};
// Each valid field of a PodSpec that podloop cannot honour.
std::vector<Refusal> FindRefusals(JsonView spec, bool is_static);

// Values that cannot be read are left out.
PodloopOptions ReadPodloopOptions(const StringMap& annotations, Source source);
void CheckPodloopAnnotations(const Cursor& annotations);

}  // namespace podloop
