#pragma once

// From a pod to the sandbox that the runtime is asked to run. Pure.

#include "api/node.h"
#include "base/result.h"
#include "runtime/cri_types.h"
#include "runtime/spec/host_facts.h"

namespace podloop {

// Tells podloop's sandboxes from a kubelet's.
inline constexpr std::string_view kCreatorAnnotation = "podloop.io/created-by";

// The caller adds what depends on the moment: the attempt, DNS, the cgroup parent and the runtime handler.
Result<cri::SandboxConfig> BuildSandboxConfig(const Pod& pod, const HostFacts& host);

// The three labels that name a pod on its sandboxes and containers.
StringMap PodLabels(const Pod& pod);

}  // namespace podloop
