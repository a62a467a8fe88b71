#include "runtime/volumes/not_folders.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/spec/pod_paths.h"

namespace podloop {
namespace {

constexpr size_t kMostMarks = 4096;

constexpr auto kSocketOrLockEndings = std::to_array<std::string_view>({".sock", ".socket", ".lock"});
constexpr auto kFileEndings =
    std::to_array<std::string_view>({".cfg", ".conf", ".crt", ".ini", ".json", ".key", ".pem", ".pid", ".properties",
                                     ".toml", ".xml", ".yaml", ".yml"});
// The folders that the kernel and udev make in /dev once there is something to put in them.
constexpr auto kDeviceFolders = std::to_array<std::string_view>(
    {"accel",       "block", "bsg",        "bus",   "char",   "cpu", "disk",   "dma_heap",
     "dri",         "dvb",   "infiniband", "input", "mapper", "md",  "mqueue", "net",
     "nvidia-caps", "pts",   "serial",     "snd",   "usb",    "v4l", "vfio"});

bool IsDevicePath(const std::filesystem::path& path) {
  const std::string& text = path.native();
  if (!text.starts_with("/dev/") || text.starts_with("/dev/shm") || text.starts_with("/dev/hugepages")) return false;
  const std::string name = path.filename();
  return !name.empty() && !name.starts_with("by-") && std::ranges::count(kDeviceFolders, name) == 0;
}

// A mark is an empty file. The folder's name carries the format's version.
std::string MarkOfPath(const PathSettings& paths, const std::string& path) {
  const std::filesystem::path clean = std::filesystem::path(path + "/").lexically_normal().parent_path();
  return fmt::format("{}/not-folders-1/{:016x}", StateFolder(paths), Fingerprint(clean.native()));
}

void DropOldestMarks(const std::string& folder) {
  const auto names = ListFolder(folder);
  if (!names || names->size() <= kMostMarks) return;
  const auto oldest = std::ranges::min_element(*names, {}, [&](const std::string& name) {
    std::error_code ignored;
    return std::filesystem::last_write_time(folder + "/" + name, ignored);
  });
  unlink((folder + "/" + *oldest).c_str());
}

Status AddMark(const std::string& mark) {
  const std::string folder = ParentOf(mark);
  Status status = MakeFolders(folder, 0700);
  if (status) status = WriteFile(mark, "", 0600);
  DropOldestMarks(folder);
  // It is after a power cut that a container most often comes up before the owner of its socket.
  return status ? SyncFolder(folder) : status;
}

}  // namespace

Belongs BelongsByName(const std::string& path) {
  const std::filesystem::path clean = std::filesystem::path(path).lexically_normal();
  const std::string ending = clean.extension();
  if (std::ranges::count(kSocketOrLockEndings, ending) > 0) return Belongs::kSocketOrLock;
  return std::ranges::count(kFileEndings, ending) > 0 || IsDevicePath(clean) ? Belongs::kFile : Belongs::kFolder;
}

void NoteKindOfPath(const PathSettings& paths, const std::string& path, bool is_folder) {
  const std::string mark = MarkOfPath(paths, path);
  if (is_folder) {
    unlink(mark.c_str());
  } else if (utimensat(AT_FDCWD, mark.c_str(), nullptr, 0) != 0) {
    // A full disk must not keep the container from starting.
    if (const Status added = AddMark(mark); !added) log::Warn("cannot note a path's type: {}", added.error().message);
  }
}

bool WasNoFolder(const PathSettings& paths, const std::string& path) { return PathExists(MarkOfPath(paths, path)); }

}  // namespace podloop
