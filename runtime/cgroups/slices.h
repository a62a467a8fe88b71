#pragma once

// Cgroups as systemd's transient slices. The calls block.

#include <string>
#include <vector>

#include "base/result.h"
#include "runtime/spec/resources.h"

namespace podloop {

using SliceProperties = std::vector<std::pair<std::string, uint64_t>>;

SliceProperties ToSliceProperties(const CgroupLimits& limits, bool cgroup_v2);

// Starts the slice, or sets the properties of one that is there.
Status EnsureSlice(const std::string& name, const SliceProperties& properties);
// No error if systemd does not know it.
Status StopSlice(const std::string& name);

}  // namespace podloop
