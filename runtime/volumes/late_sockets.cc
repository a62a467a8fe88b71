#include "runtime/volumes/late_sockets.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/log.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/mount_table.h"
#include "runtime/volumes/mounts.h"
#include "runtime/volumes/not_folders.h"

namespace podloop {
namespace {

// The copies that propagation makes have the flags that the mount has when it is attached.
Status Cover(const std::string& stand_in, const std::string& path, bool read_only) {
  const UniqueFd tree(open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  mount_attr flags{.attr_set = MOUNT_ATTR_RDONLY};
  const bool covered = tree &&
                       (!read_only || mount_setattr(tree.get(), "", AT_EMPTY_PATH, &flags, sizeof flags) == 0) &&
                       move_mount(tree.get(), "", AT_FDCWD, stand_in.c_str(), MOVE_MOUNT_F_EMPTY_PATH) == 0;
  return covered ? Status() : SystemError("bind " + path, errno);
}

}  // namespace

bool MayComeLate(const Volume& volume) {
  const auto* host_path = std::get_if<HostPathVolume>(&volume.source);
  return host_path != nullptr && host_path->type == HostPathType::kUnchecked &&
         BelongsByName(host_path->path) == Belongs::kSocketOrLock;
}

Status MakeStandIn(const std::string& stand_in, const std::string& pod_folder) {
  Status status = IsMountPoint(stand_in) ? DetachMounts(stand_in, pod_folder) : MakeFolders(ParentOf(stand_in), 0750);
  return status ? WriteFile(stand_in, "", 0444) : status;
}

void CoverStandIns(const Pod& pod, const Volume& volume, const PathSettings& paths) {
  const std::string& path = std::get<HostPathVolume>(volume.source).path;
  struct stat there{};
  if (stat(path.c_str(), &there) != 0 || S_ISDIR(there.st_mode)) return;
  for (const Container& container : pod.spec.containers) {
    for (size_t i = 0; i < container.mounts.size(); ++i) {
      const VolumeMount& mount = container.mounts[i];
      const std::string stand_in = SubPathTarget(paths, pod.uid, volume.name, container.name, i);
      if (mount.name != volume.name || !PathExists(stand_in) || IsMountPoint(stand_in)) continue;
      if (const Status covered = Cover(stand_in, path, mount.read_only); !covered) {
        log::Warn("container {} of {} gets this path at its next start: {}", container.name, pod.FullName(),
                  covered.error().message);
      }
    }
  }
}

}  // namespace podloop
