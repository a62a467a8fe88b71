#pragma once

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include <cstdlib>

#include "api/node.h"
#include "api/reason.h"
#include "base/files.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"
#include "test/support/skip.h"

namespace podloop {

using Strings = std::vector<std::string>;

// The pod web-node. Both arguments are more fields, in YAML's flow style: for its container "app", and for its spec.
inline PodPtr PodWith(std::string_view container, std::string_view spec = "") {
  return PodFromYaml(fmt::format(R"(
apiVersion: v1
kind: Pod
metadata: {{name: web, labels: {{tier: gold, a: b}}, annotations: {{note: "say \"hi\"\n"}}}}
spec: {{containers: [{{name: app, image: app, {}}}], {}}}
)",
                                 container, spec));
}

inline NodeFacts SmallNode() {
  const auto list = [](int64_t cores, int64_t mebibytes) {
    return ResourceList{{"cpu", Quantity::Of(cores)}, {"memory", Quantity::Of(mebibytes << 20)}};
  };
  return {.name = "node", .ips = {"10.0.0.1", "fd00::1"}, .capacity = list(4, 1000), .allocatable = list(3, 900)};
}

inline std::string Contents(const std::string& path) {
  const auto text = ReadFile(path);
  return text ? *text : "<absent>";
}

// Gives the process mounts of its own, or skips the test, which must be tagged [.mount].
inline void RequireMounts() {
  static const bool isolated =
      unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
  if (!isolated) Skip("mounting needs root");
}

}  // namespace podloop
