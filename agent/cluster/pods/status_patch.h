#pragma once

// How this node's view of a pod is laid over the status that the API server holds. Pure functions.

#include "api/pod.h"

namespace podloop {

// Whether the node alone writes conditions of this type.
bool IsNodesCondition(std::string_view type);

// What the server should hold. It keeps the conditions of others, and what may never change or go back.
PodStatus MergeStatus(const PodStatus& stored, PodStatus local);

// A strategic merge patch. It spells out all that the node owns, so it is right even if `stored` is out of date.
json::object StatusPatch(const PodUid& uid, const PodStatus& stored, const PodStatus& wanted);

}  // namespace podloop
