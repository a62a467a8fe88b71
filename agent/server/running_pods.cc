#include "agent/server/running_pods.h"

#include <map>

#include "base/json.h"

namespace podloop {

Task<> ServeRunningPods(Runtime& runtime, HttpExchange& exchange) {
  const auto sandboxes = co_await runtime.ListSandboxes({});
  if (!sandboxes) co_return exchange.Respond(500, sandboxes.error().message + "\n");
  const auto containers = co_await runtime.ListContainers({});
  if (!containers) co_return exchange.Respond(500, containers.error().message + "\n");

  std::map<SandboxId, json::array> running;
  for (const cri::ContainerEntry& container : *containers) {
    if (container.state != InstanceState::kRunning) continue;
    running[container.sandbox].push_back(json::object{{"name", container.name}, {"image", container.image_ref}});
  }
  json::array items;
  for (const cri::SandboxEntry& sandbox : *sandboxes) {
    if (!sandbox.ready && !running.contains(sandbox.id)) continue;
    const cri::SandboxMetadata& pod = sandbox.metadata;
    items.push_back(
        json::object{{"metadata", json::object{{"name", pod.name}, {"namespace", pod.ns}, {"uid", pod.uid.value}}},
                     {"spec", json::object{{"containers", running[sandbox.id]}}}});
  }
  const json::object list{{"kind", "PodList"}, {"apiVersion", "v1"}, {"metadata", json::object()}, {"items", items}};
  exchange.Respond(200, json::serialize(list), kJsonType);
}

}  // namespace podloop
