#include <algorithm>

#include "test/agent/eviction/rig.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(EvictionRig, "a pod over a storage limit is evicted, and one with a system class is reported once") {
  const std::string volume = "volumes: [{name: v, emptyDir: {sizeLimit: 1Ki}}]";
  const std::string limit = "resources: {limits: {ephemeral-storage: 1Ki}}";
  pods.Add(ClusterPod("dir", "", volume, GENERATE(Source::kApi, Source::kFile)));
  pods.Add(ClusterPod("fits", limit, volume));
  pods.Add(ClusterPod("system", "", volume + ", priorityClassName: system-node-critical", Source::kFile));
  pods.Add(ClusterPod("total", limit));
  pods.Add(ClusterPod("writer", limit,
                      "initContainers: [{name: i, image: i, resources: {limits: {ephemeral-storage: 1Gi}}}]"));
  meter.disks["dir"] = meter.disks["system"] = {.volumes = {{"v", {1025}}}};
  meter.disks["fits"] = {.volumes = {{"v", {1024}}}, .total = {1024}};
  meter.disks["total"] = {.total = {1025}};
  meter.disks["writer"] = {.layers = {{"app", {1000}}}, .logs = {{"app", {25}}}};
  Start();
  loop.RunFor(5min);
  REQUIRE(pods.stops.size() == 3);
  CHECK(pods.stops[0].message == R"(Usage of EmptyDir volume "v" exceeds the limit "1Ki". )");
  CHECK(pods.stops[1].message == "Pod ephemeral local storage usage exceeds the total limit of containers 1Ki. ");
  CHECK(pods.stops[2].message == R"(Container app exceeded its local ephemeral storage limit "1Ki". )");
  CHECK(std::ranges::count(events, "StorageLimitExceeded") == 1);
}

}  // namespace
}  // namespace podloop
