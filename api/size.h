#pragma once

// The part of a pod's resources that can change while it runs.

#include <map>
#include <optional>
#include <string>

#include "api/quantity.h"

namespace podloop {

struct Container;
struct PodSpec;

// Millicores and bytes. 0 stands for none.
struct Size {
  int64_t cpu_request = 0;
  int64_t cpu_limit = 0;
  int64_t memory_request = 0;
  int64_t memory_limit = 0;
  bool operator==(const Size&) const = default;
};
// By container. The pod's own resources are under "".
using PodSizes = std::map<std::string, Size, std::less<>>;

Size SizeOf(const Resources& resources);
// An amount that does not change keeps its spelling.
Resources Resized(Resources resources, const Size& size);

PodSizes SizesOf(const PodSpec& spec);
// What `sizes` does not name stays as it is.
void SetSizes(PodSpec& spec, const PodSizes& sizes);
// What the container runs with: for want of a limit of its own, it has the pod's.
Size EffectiveSize(const PodSpec& spec, const Container& container);
// What the pod's cgroup is given.
Size TotalSize(const PodSpec& spec);

// Whether the container's resizePolicy asks for a restart to get from one to the other.
bool TakesRestart(const Container& container, const Size& from, const Size& to);
bool LowersMemoryLimit(const Size& from, const Size& to);

// For records and annotations: the four numbers, with commas between them.
std::string EncodeSize(const Size& size);
std::optional<Size> DecodeSize(std::string_view text);

}  // namespace podloop
