#pragma once

#include <string>
#include <vector>

#include "api/pod.h"
#include "base/result.h"

namespace podloop {

// Whether a name, or a prefix that ends in *, lies in a namespace that a pod can have to itself.
bool IsNamespacedSysctl(std::string_view pattern);
// Fails on the first sysctl that is neither safe nor allowed, or that would change the host.
Status CheckSysctls(const PodSpec& spec, const std::vector<std::string>& allowed_unsafe);

}  // namespace podloop
