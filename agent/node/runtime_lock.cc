#include "agent/node/runtime_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>

#include "agent/node/same_file.h"
#include "base/log.h"
#include "base/proc.h"

namespace podloop {

Status RuntimeLock::Take(const std::string& socket_path) {
  const std::scoped_lock alone(mutex_);
  const std::string path = socket_path + ".podloop-lock";
  if (file_ && IsSameFile(path, fmt::format("/proc/self/fd/{}", file_.get()))) return {};
  // The runtime may not have started yet. The mode is the one that containerd gives its folder.
  const Status made = MakeFolders(ParentOf(path), 0711);
  auto file = made ? OpenFile(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600) : made.error();
  if (file && flock(file->get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) {
      const std::string owner = ReadTrimmed(path);
      return Error{fmt::format("another podloop{} is using the runtime at {}; two agents would stop each other's pods. "
                               "Stop it first, or give each a runtime of its own",
                               owner.empty() ? "" : ", with --root-dir " + owner + ",", socket_path),
                   Code::kAlreadyExists};
    }
    file = SystemError("lock " + path, errno);
  }
  if (!file) {
    log::Warn("{}; a second agent on this runtime is noticed only by its pods", file.error().message);
    return {};
  }
  file_ = std::move(*file);
  path_ = path;
  return {};
}

std::string RuntimeLock::AbsentOwner() const {
  const std::scoped_lock alone(mutex_);
  std::string owner = file_ ? ReadTrimmed(path_) : "";
  const auto pods = owner.empty() || owner == root_ ? Error{} : ListFolder(owner + "/pods");
  if (!pods || pods->empty()) return "";
  // Then this folder is that one by another name, or a copy that has taken its place.
  const auto is_here_too = [&](const std::string& uid) { return PathExists(root_ + "/pods/" + uid); };
  return std::ranges::any_of(*pods, is_here_too) ? "" : owner;
}

void RuntimeLock::Sign() const {
  const std::scoped_lock alone(mutex_);
  if (!file_ || ReadTrimmed(path_) == root_) return;
  if (const Status written = WriteFile(path_, root_ + "\n", 0600); !written) log::Warn("{}", written.error().message);
}

}  // namespace podloop
