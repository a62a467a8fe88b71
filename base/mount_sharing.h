#pragma once

// Which mount holds a path, and where mounts propagate.

#include <optional>
#include <string>
#include <string_view>

namespace podloop {

struct MountEntry {
  std::string point;
  int64_t peer_group = 0;    // Not 0 if it is shared.
  int64_t master_group = 0;  // Not 0 if it is a slave.
  bool operator==(const MountEntry&) const = default;
};

std::optional<MountEntry> FindMount(std::string_view mountinfo, int64_t id);
bool HasMountBelow(std::string_view mountinfo, const std::string& folder);
// Whether what is mounted under `from` appears under `to`.
bool Propagates(const MountEntry& from, const MountEntry& to);

// `path` without links, as far as it exists. Blocks, as does the next.
std::string ResolvedPath(const std::string& path);
// The mount that holds the resolved `path`, or its closest ancestor, for a process such as /proc/self.
std::optional<MountEntry> MountHolding(const std::string& process, const std::string& path);

}  // namespace podloop
