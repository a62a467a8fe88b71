#include "agent/node/root_folder.h"

#include <sys/mount.h>

#include <cerrno>

#include "base/files.h"
#include "base/log.h"
#include "base/mount_sharing.h"
#include "base/proc.h"

namespace podloop {
namespace {

Status MakeShared(const std::string& folder) {
  const auto holder = MountHolding("/proc/self", folder);
  if (!holder || holder->peer_group != 0) return {};
  if (holder->point != folder) {
    // A mount on top would hide the volumes of running pods, or keep copies of them that nothing can unmount.
    if (HasMountBelow(ReadTrimmed("/proc/self/mountinfo"), folder)) {
      return Error{"volumes are mounted below it, so that waits for a start with none, as after a reboot"};
    }
    if (mount(folder.c_str(), folder.c_str(), nullptr, MS_BIND, nullptr) != 0) return SystemError("bind", errno);
  }
  const bool shared = mount(nullptr, folder.c_str(), nullptr, MS_SHARED | MS_REC, nullptr) == 0;
  return shared ? Status() : SystemError("make-rshared", errno);
}

}  // namespace

void MakeNodeFolders(const PathSettings& paths) {
  const auto make = [](const std::string& folder, mode_t mode) {
    if (const Status made = MakeFolders(folder, mode); !made) log::Warn("{}", made.error().message);
  };
  for (const char* name : {"/pods", "/plugins", "/plugins_registry", "/pod-resources", "/device-plugins"}) {
    make(paths.root_dir + name, 0750);
  }
  make(paths.root_dir + "/checkpoints", 0700);
  make(paths.pod_logs_dir, 0755);
  make(paths.container_logs_dir, 0755);
}

void ShareRootFolder(const std::string& root) {
  if (const Status shared = MakeShared(ResolvedPath(root)); !shared) {
    log::Warn("{} is not a shared mount, which mountPropagation needs: {}", root, shared.error().message);
  }
}

}  // namespace podloop
