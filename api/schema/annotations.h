#pragma once

// The podloop.io/ annotations of a pod.

#include "api/pod.h"
#include "api/schema/findings.h"

namespace podloop {

inline constexpr std::string_view kRevertAnnotation = "podloop.io/revert-after";
inline constexpr std::string_view kOwnShimAnnotation = "podloop.io/own-shim";

// Values that cannot be read are left out.
PodloopOptions ReadPodloopOptions(const StringMap& annotations, Source source);
void CheckPodloopAnnotations(const Cursor& annotations);

}  // namespace podloop
