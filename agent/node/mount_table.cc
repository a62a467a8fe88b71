#include "agent/node/mount_table.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kMountPointColumn = 4;
constexpr size_t kFirstTagColumn = 6;

// The kernel writes white space and backslashes as a backslash and three octal digits.
std::string UnescapeMountPoint(std::string_view text) {
  std::string path;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\' || at + 3 >= text.size()) {
      path += text[at];
      continue;
    }
    path += static_cast<char>(std::strtol(std::string(text.substr(at + 1, 3)).c_str(), nullptr, 8));
    at += 3;
  }
  return path;
}

}  // namespace

std::optional<MountEntry> FindMount(std::string_view mountinfo, int64_t id) {
  for (const std::string_view line : Split(mountinfo, '\n')) {
    if (LeadingNumber(line) != id) continue;
    const auto columns = Words(line);
    if (columns.size() < kFirstTagColumn) continue;
    MountEntry mount{UnescapeMountPoint(columns[kMountPointColumn])};
    for (size_t i = kFirstTagColumn; i < columns.size() && columns[i] != "-"; ++i) {
      if (columns[i].starts_with("shared:")) mount.peer_group = LeadingNumber(ValueAfter(columns[i], "shared:"));
      if (columns[i].starts_with("master:")) mount.master_group = LeadingNumber(ValueAfter(columns[i], "master:"));
    }
    return mount;
  }
  return std::nullopt;
}

bool HasMountBelow(std::string_view mountinfo, const std::string& folder) {
  return std::ranges::any_of(Split(mountinfo, '\n'), [prefix = folder + "/"](std::string_view line) {
    const auto columns = Words(line);
    return columns.size() > kMountPointColumn && UnescapeMountPoint(columns[kMountPointColumn]).starts_with(prefix);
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
