#pragma once

// The Node object, and what to send to make the server's copy true. Pure functions.

#include <string>
#include <vector>

#include "api/event.h"
#include "api/node.h"
#include "api/resource_names.h"
#include "runtime/runtime_health.h"

namespace podloop {

// All that the Node's status is made from.
struct NodeSources {
  const Settings& settings;
  const NodeFacts& facts;
  const RuntimeHealth& runtime;
  MachineInfo machine;
  json::value images{};  // Null until the runtime has been asked.
};

json::array LargestImages(std::vector<cri::Image> images, int limit);

json::object NewNode(const NodeSources& state, const StringMap& labels, WallTime now);
// All that the node owns, as a strategic merge patch with no heartbeat times. `labels` are those it must have.
json::object WantedNode(const NodeSources& state, const StringMap& labels, JsonView stored, WallTime now);
// Whether `stored` already says all that `wanted` does.
bool Covers(JsonView stored, JsonView wanted);
// Makes `wanted` ready to send.
json::object NodePatch(json::object wanted, JsonView stored, WallTime now);
// The Events that the change from `stored` to `wanted` calls for.
std::vector<Event> NodeEvents(JsonView stored, JsonView wanted);

}  // namespace podloop
