#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

namespace podloop {
namespace {

Result<UniqueFd> CreateWith(const std::string& path, std::string_view bytes, mode_t mode) {
  auto file = OpenFile(path, O_WRONLY | O_CREAT | O_NOFOLLOW, mode);
  if (!file) return file;
  struct stat before{};
  if (fstat(file->get(), &before) != 0) return SystemError("stat " + path, errno);
  if ((before.st_mode & ALLPERMS) != mode && fchmod(file->get(), mode) != 0) return SystemError("chmod " + path, errno);
  if (auto written = WriteAll(file->get(), bytes, path); !written) return written.error();
  // Cutting last means that a reader never sees the file empty.
  const auto size = static_cast<off_t>(bytes.size());
  if (before.st_size > size && ftruncate(file->get(), size) != 0) return SystemError("truncate " + path, errno);
  return file;
}

}  // namespace

UniqueFd::~UniqueFd() {
  if (fd_ >= 0) close(fd_);
}

Result<UniqueFd> OpenFile(const std::string& path, int flags, mode_t mode) {
  const int fd = open(path.c_str(), flags | O_CLOEXEC, mode);
  if (fd < 0) return SystemError("open " + path, errno);
  return UniqueFd(fd);
}

Result<std::string> ReadFile(const std::string& path, size_t limit) {
  const auto file = OpenFile(path, O_RDONLY | O_NONBLOCK);
  if (!file) return file.error();
  std::string bytes;
  std::array<char, 8192> buffer;
  while (true) {
    const ssize_t count = read(file->get(), buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SystemError("read " + path, errno);
    bytes.append(buffer.data(), count);
    if (bytes.size() > limit) return Error{fmt::format("{} is larger than {} bytes", path, limit), Code::kInvalid};
  }
}

Status WriteAll(int fd, std::string_view bytes, std::string_view path_for_errors) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (const int number = errno; number != EINTR) {
      return SystemError(fmt::format("write {}", path_for_errors), number);
    }
  }
  return {};
}

Status WriteFile(const std::string& path, std::string_view bytes, mode_t mode) {
  const auto file = CreateWith(path, bytes, mode);
  return file ? Status() : file.error();
}

Status ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string draft = DraftOf(path);
  const auto file = CreateWith(draft, bytes, mode);
  if (file && fsync(file->get()) == 0 && rename(draft.c_str(), path.c_str()) == 0) return {};
  Error error = file ? SystemError("write " + path, errno) : file.error();
  unlink(draft.c_str());
  return error;
}

Status WriteFileDurably(const std::string& path, std::string_view bytes, mode_t mode) {
  const Status replaced = ReplaceFile(path, bytes, mode);
  return replaced ? SyncFolder(ParentOf(path)) : replaced;
}

Status SyncFolder(const std::string& path) {
  const auto folder = OpenFile(path, O_RDONLY | O_DIRECTORY);
  if (!folder) return folder.error();
  return fsync(folder->get()) == 0 ? Status() : SystemError("sync " + path, errno);
}

Status MakeFolders(const std::string& path, mode_t mode) {
  int failed = mkdir(path.c_str(), mode);
  if (failed != 0 && errno == ENOENT && ParentOf(path) != path) {
    if (auto parent = MakeFolders(ParentOf(path), mode); !parent) return parent;
    failed = mkdir(path.c_str(), mode);
  }
  if (failed == 0) return chmod(path.c_str(), mode) == 0 ? Status() : SystemError("chmod " + path, errno);
  const int number = errno;
  struct stat there{};
  if (stat(path.c_str(), &there) == 0 && S_ISDIR(there.st_mode)) return {};
  return SystemError("mkdir " + path, number);
}

Result<std::vector<std::string>> ListFolder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return SystemError("list " + path, errno);
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(folder.get());
    if (entry == nullptr) break;
    if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return SystemError("list " + path, errno);
  std::ranges::sort(names);
  return names;
}

bool PathExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string ParentOf(std::string_view path) {
  const size_t slash = path.rfind('/', path.find_last_not_of('/'));
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

}  // namespace podloop
