#include "base/mount_sharing.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/mount_info.h"
#include "base/proc.h"

namespace podloop {

std::optional<MountEntry> FindMount(std::string_view mountinfo, int64_t id) {
  for (const MountInfo& mount : ParseMountInfo(mountinfo)) {
    if (mount.id == id) return MountEntry{mount.point, mount.peer_group, mount.master_group};
  }
  return std::nullopt;
}

bool HasMountBelow(std::string_view mountinfo, const std::string& folder) {
  return std::ranges::any_of(ParseMountInfo(mountinfo), [prefix = folder + "/"](const MountInfo& mount) {
    return mount.point.starts_with(prefix);
  });
}

bool Propagates(const MountEntry& from, const MountEntry& to) {
  return from.peer_group != 0 && (to.peer_group == from.peer_group || to.master_group == from.peer_group);
}

std::string ResolvedPath(const std::string& path) {
  std::error_code error;
  std::string resolved = std::filesystem::weakly_canonical(path, error);
  if (resolved.size() > 1 && resolved.ends_with('/')) resolved.pop_back();
  return error ? path : resolved;
}

std::optional<MountEntry> MountHolding(const std::string& process, const std::string& path) {
  const auto place = OpenFile(NearestExisting(process + "/root" + path), O_PATH);
  if (!place) return std::nullopt;
  const std::string about = ReadTrimmed(fmt::format("/proc/self/fdinfo/{}", place->get()));
  return FindMount(ReadTrimmed(process + "/mountinfo"), LeadingNumber(ValueAfter(about, "mnt_id:")));
}

}  // namespace podloop
