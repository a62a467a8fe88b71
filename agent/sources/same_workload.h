#pragma once

// Whether what the kubelet started is what a manifest asks for. No I/O.

#include <optional>
#include <string>
#include <vector>

#include "api/node.h"
#include "runtime/container_edits.h"
#include "runtime/spec/host_facts.h"

namespace podloop {

// What device plugins gave one container, by the kubelet's record.
struct Granted {
  std::map<std::string, int64_t> counts;  // By resource.
  cri::ContainerEdits edits;
};

// A pod as the runtime's verbose statuses show it.
struct PodInRuntime {
  struct Part {
    cri::ContainerStatus status;
    cri::Image image;
    Granted granted{};
  };
  cri::SandboxStatus sandbox;
  std::vector<Part> containers;  // The newest instance of each.
  std::string mountinfo;         // /proc/self/mountinfo, the only record of which subPath is mounted.
  bool file_is_as_read = false;  // The manifest's file has not changed since the kubelet read it for this sandbox.
};

// The first difference, such as `container "app" differs in its env`; nothing if there is none.
// It quotes no value. `pod` has the workload's UID.
std::optional<std::string> FindDifference(const Pod& pod, const PodInRuntime& workload, NodeFacts node,
                                          const HostFacts& host);

}  // namespace podloop
