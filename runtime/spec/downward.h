#pragma once

// The downward API: what a pod may learn of itself. Pure.

#include "api/node.h"
#include "api/pod.h"
#include "base/result.h"

namespace podloop {

Result<std::string> FieldValue(const FieldRef& field, const Pod& pod, const std::vector<std::string>& pod_ips,
                               const NodeFacts& node);
// `asking` is the container meant when the reference names none.
Result<std::string> ResourceValue(const ResourceRef& resource, const Pod& pod, std::string_view asking,
                                  const NodeFacts& node);

}  // namespace podloop
