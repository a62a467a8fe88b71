#pragma once

#include <string>

namespace podloop {

// CRI spells every id as a string, so swapped arguments would compile and fail only on a node.
template <class Tag>
struct Id {
  Id() = default;
  explicit Id(std::string text) : value(std::move(text)) {}
  auto operator<=>(const Id&) const = default;
  bool empty() const { return value.empty(); }
  std::string value;
};

using PodUid = Id<struct PodUidTag>;
using SandboxId = Id<struct SandboxIdTag>;
using ContainerId = Id<struct ContainerIdTag>;  // Without the "containerd://" prefix.

}  // namespace podloop
