#include "runtime/mounters/inherited_driver.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/loop/async.h"
#include "base/mount_info.h"
#include "base/mount_sharing.h"
#include "runtime/spec/pod_paths.h"

namespace podloop {
namespace {

// By the mount table alone, since the disk itself may not answer.
std::string FindKubeletsMount(const std::string& volumes, const std::string& name) {
  if (const std::string clone = fmt::format("{}/kubernetes.io~git-repo/{}", volumes, name); PathExists(clone))
    return clone;
  const auto table = ReadFile("/proc/self/mountinfo");
  if (!table) return "";
  const std::string resolved = ResolvedPath(volumes);
  for (const MountInfo& mount : ParseMountInfo(*table)) {
    if (mount.point.ends_with("/" + name) && ParentOf(ParentOf(mount.point)) == resolved)
      return volumes + mount.point.substr(resolved.size());
  }
  return "";
}

}  // namespace

bool InheritedDriver::Serves(const VolumeRequest& request) const {
  if (request.claim.persistent) return std::holds_alternative<UnsupportedVolume>(request.claim.persistent->source);
  return std::holds_alternative<UnsupportedVolume>(request.volume->source);
}

Task<Result<BoundVolume>> InheritedDriver::SetUp(VolumeRequest request) {
  BoundVolume place = request.claim;
  const std::string name = place.persistent ? place.persistent->name : request.volume->name;
  const std::string volumes = PodFolder(paths_, request.pod->uid) + "/volumes";
  place.host_path.path = co_await Offload(loop_, [volumes, name] { return FindKubeletsMount(volumes, name); });
  place.host_path.type = HostPathType::kDirectory;
  if (!place.host_path.path.empty()) co_return place;
  co_return Error{place.persistent
                      ? fmt::format("PersistentVolume \"{}\" is not csi, nfs, local or hostPath, the kinds "
                                    "that podloop supports",
                                    name)
                      : "podloop has no driver for this kind of volume",
                  Code::kUnimplemented};
}

}  // namespace podloop
