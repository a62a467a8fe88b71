#pragma once

// A field that is unknown or given twice is lost in reading. This says whether a pod may run without it.

#include <string_view>

namespace podloop {

// `path` is within a Pod, such as spec.containers[0].securityContex. In the spec, whatever is not plainly harmless
// could restrict the pod or decide its health. Outside it, only what looks like a misplaced part of the spec could.
bool MayRunWithout(std::string_view path);

}  // namespace podloop
