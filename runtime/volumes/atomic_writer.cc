#include "runtime/volumes/atomic_writer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "runtime/volumes/tree.h"

namespace podloop {
namespace {

std::string LinkTarget(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::read_symlink(path, ignored);
}

bool Holds(const std::string& version, const ProjectedFiles& files) {
  size_t count = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(version, error), end; !error && entry != end;
       entry.increment(error)) {
    // No version has an empty folder, unless one was made for a sub-path.
    if (std::error_code ignored; !entry->is_directory(ignored) || std::filesystem::is_empty(*entry, ignored)) ++count;
  }
  return !error && count == files.size() && std::ranges::all_of(files, [&](const auto& file) {
    const auto bytes = ReadFile(version + "/" + file.first);
    return bytes && *bytes == file.second.bytes;
  });
}

Status WriteVersion(const std::string& folder, const VolumeVersion& version) {
  const std::string root = folder + "/" + version.folder_name;
  if (auto made = MakeFolders(root, 0755); !made) return made;
  for (const auto& [name, file] : version.files) {
    const std::string path = fmt::format("{}/{}", root, name);
    Status status = name.find('/') == std::string::npos ? Status() : MakeFolders(ParentOf(path), 0755);
    if (status) status = WriteFile(path, file.bytes, file.mode);
    if (!status) return status;
    if (file.owner && chown(path.c_str(), *file.owner, -1) != 0) return SystemError("chown " + path, errno);
  }
  if (version.group) {
    if (auto given = GiveTreeToGroup(folder, *version.group, 0440); !given) return given;
  }
  // Programs watch for this very rename.
  const std::string draft = folder + "/..data_tmp";
  unlink(draft.c_str());
  if (symlink(version.folder_name.c_str(), draft.c_str()) != 0 ||
      rename(draft.c_str(), (folder + "/..data").c_str()) != 0) {
    return SystemError("link " + folder + "/..data", errno);
  }
  return {};
}

std::string TopOf(const std::string& path) { return path.substr(0, path.find('/')); }

// Also removes what an update that was cut short has left, and folders that were made for missing sub-paths.
Status LinkAndTidy(const std::string& folder, const VolumeVersion& version, const std::string& current) {
  std::set<std::string> tops;
  for (const auto& [path, file] : version.files) tops.insert(TopOf(path));
  std::set<std::string> mount_points;
  for (const std::string& path : version.mount_points) mount_points.insert(TopOf(path));
  const std::string prefix = folder + "/";
  const auto names = ListFolder(folder);
  if (!names) return names.error();
  for (const std::string& name : *names) {
    const bool is_key = LinkTarget(prefix + name).starts_with("..data/");
    if (name == "..data" || name == current || (is_key ? tops : mount_points).contains(name)) continue;
    if (auto removed = RemoveTree(prefix + name); !removed) return removed;
  }
  for (const std::string& name : tops) {
    const std::string path = prefix + name;
    if (symlink(("..data/" + name).c_str(), path.c_str()) != 0 && errno != EEXIST)
      return SystemError("link " + path, errno);
  }
  return {};
}

}  // namespace

std::string VersionFolderName(WallTime now, uint64_t random) {
  std::string stamp = FormatTime(now).substr(0, 19);
  std::ranges::replace_if(stamp, [](char c) { return c < '0' || c > '9'; }, '_');
  return fmt::format("..{}.{}", stamp, static_cast<uint32_t>(random));
}

bool HasVersion(const std::string& folder) { return PathExists(folder + "/..data"); }

Status WriteAtomically(const std::string& folder, const VolumeVersion& version) {
  std::string current = LinkTarget(folder + "/..data");
  if (current.empty() || !Holds(folder + "/" + current, version.files)) {
    if (auto written = WriteVersion(folder, version); !written) {
      static_cast<void>(RemoveTree(folder + "/" + version.folder_name));
      return written;
    }
    current = version.folder_name;
  }
  return LinkAndTidy(folder, version, current);
}

}  // namespace podloop
