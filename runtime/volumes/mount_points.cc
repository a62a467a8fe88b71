#include "runtime/volumes/mount_points.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "runtime/spec/projection.h"
#include "runtime/volumes/sub_paths.h"

namespace podloop {
namespace {

void MakeMountPoint(const NestedMount& outer, const std::filesystem::path& inside, const NestedMount& inner) {
  std::error_code ignored;
  // Behind a key's link lies a version, and the next update would take the mount away with it.
  if (std::filesystem::read_symlink(outer.host_path / *inside.begin(), ignored).native().starts_with("..data/")) return;
  const bool is_file = !std::filesystem::is_directory(inner.host_path, ignored);
  if (is_file) {
    // An empty folder is left from a start at which the file was missing.
    const auto parent = OpenSubPath(outer.host_path, "./" + inside.parent_path().native(), IfMissing::kFail);
    if (parent) unlinkat(parent->get(), inside.filename().c_str(), AT_REMOVEDIR);
  }
  if (!outer.read_only) return;
  std::ignore = OpenSubPath(outer.host_path, inside, is_file ? IfMissing::kMakeFile : IfMissing::kMakeFolder);
}

}  // namespace

void MakeMountPoints(std::vector<NestedMount> mounts) {
  // The runtime adds these.
  for (const char* path : {"/etc/hostname", "/etc/resolv.conf"}) mounts.push_back({.container_path = path});
  std::map<std::string, const NestedMount*> by_path;
  for (const NestedMount& mount : mounts) by_path.emplace("/" + CleanRelativePath(mount.container_path), &mount);
  for (const auto& [path, inner] : by_path) {
    for (std::string above = ParentOf(path); above != "/"; above = ParentOf(above)) {
      const auto outer = by_path.find(above);
      if (outer == by_path.end()) continue;
      if (outer->second->pods_own) MakeMountPoint(*outer->second, path.substr(above.size() + 1), *inner);
      break;
    }
  }
}

}  // namespace podloop
