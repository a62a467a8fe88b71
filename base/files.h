#pragma once

// Blocking file operations. On the loop, use them only for /proc, /sys and start-up; otherwise go through Offload().

#include <sys/types.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace podloop {

class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.Release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd();

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// O_CLOEXEC is always added.
Result<UniqueFd> OpenFile(const std::string& path, int flags, mode_t mode = 0);
// Fails with kInvalid beyond `limit` bytes. Never waits for a FIFO's writer.
Result<std::string> ReadFile(const std::string& path, size_t limit = 16 << 20);
Status WriteAll(int fd, std::string_view bytes, std::string_view path_for_errors);
// In place, so a bind mount of the file sees the change. `mode` is set whatever the umask.
Status WriteFile(const std::string& path, std::string_view bytes, mode_t mode);
// Ends the name of a file that ReplaceFile has not put in place yet. A crash can leave one behind.
inline constexpr std::string_view kDraftSuffix = ".tmp";
inline std::string DraftOf(std::string path) { return path.append(kDraftSuffix); }
// Write, fsync, rename: after a power cut the file holds the old bytes or the new.
Status ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode);
// The same, and then SyncFolder, after which it holds the new.
Status WriteFileDurably(const std::string& path, std::string_view bytes, mode_t mode);
Status SyncFolder(const std::string& path);
// Makes the missing folders of `path`, each with `mode` whatever the umask.
Status MakeFolders(const std::string& path, mode_t mode);
// Sorted names, without "." and "..".
Result<std::vector<std::string>> ListFolder(const std::string& path);
bool PathExists(const std::string& path);
std::string ParentOf(std::string_view path);

}  // namespace podloop
