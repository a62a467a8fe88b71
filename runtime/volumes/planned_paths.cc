#include "runtime/volumes/planned_paths.h"

#include <algorithm>

#include "api/pod_facts.h"
#include "base/files.h"
#include "base/loop/async.h"
#include "base/text.h"
#include "runtime/volumes/host_paths.h"
#include "runtime/volumes/late_sockets.h"
#include "runtime/volumes/not_folders.h"
#include "runtime/volumes/volumes.h"

namespace podloop {
namespace {

// Validation has refused "..".
std::vector<std::string_view> StepsOf(std::string_view path) {
  std::vector<std::string_view> steps = Split(path, '/');
  std::erase_if(steps, [](std::string_view step) { return step.empty() || step == "."; });
  return steps;
}

enum class Planned { kNothing, kFolder, kFile };

Planned PlannedAt(const std::vector<std::string_view>& path, const Pod& pod) {
  Planned planned = Planned::kNothing;
  for (const Volume* volume : MountedVolumes(pod.spec)) {
    const auto* made = std::get_if<HostPathVolume>(&volume->source);
    if (made == nullptr) continue;
    const std::vector<std::string_view> steps = StepsOf(made->path);
    const bool leads_to_it = std::ranges::mismatch(path, steps).in1 == path.end();
    if (made->type == HostPathType::kDirectoryOrCreate && leads_to_it) return Planned::kFolder;
    if (made->type == HostPathType::kFileOrCreate && steps == path) planned = Planned::kFile;
  }
  return planned;
}

// Empty unless the mount is of a host path.
std::string HostPlaceOf(const VolumeMount& mount, const Pod& pod) {
  const auto volume = std::ranges::find(pod.spec.volumes, mount.name, &Volume::name);
  const auto* host_path = volume != pod.spec.volumes.end() ? std::get_if<HostPathVolume>(&volume->source) : nullptr;
  if (host_path == nullptr) return "";
  return mount.sub_path.empty() ? host_path->path : host_path->path + "/" + mount.sub_path;
}

bool MayBeWrittenBy(const Pod& pod, const std::vector<std::string_view>& path) {
  for (const Container& container : pod.spec.containers) {
    for (const VolumeMount& mount : container.mounts) {
      const std::string place = HostPlaceOf(mount, pod);
      const std::vector<std::string_view> steps = StepsOf(place);
      const bool above = steps.size() < path.size() && std::ranges::mismatch(steps, path).in1 == steps.end();
      if (!place.empty() && !mount.read_only && above) return true;
    }
  }
  return false;
}

}  // namespace

Status CheckAwaitedPaths(const Volume& volume, const Pod& pod, const PathSettings& paths) {
  for (const Container& container : pod.spec.containers) {
    for (const VolumeMount& mount : container.mounts) {
      if (mount.name != volume.name || !mount.sub_path_expr.empty()) continue;
      const std::string place = HostPlaceOf(mount, pod);
      if (place.empty() || PathExists(place)) continue;
      const std::vector<std::string_view> steps = StepsOf(place);
      if (PlannedAt(steps, pod) != Planned::kNothing || MayBeWrittenBy(pod, steps)) continue;
      const bool can_start =
          BelongsByName(place) == Belongs::kFolder || (MayComeLate(volume) && mount.sub_path.empty());
      if (WasNoFolder(paths, place) || !can_start)
        return Error{place + " is missing, and a file, socket or device belongs there", Code::kNotFound};
    }
  }
  return {};
}

Status CheckPlannedHostPath(const HostPathVolume& volume, const Pod& pod) {
  Status now = CheckHostPath(volume);
  if (PathExists(volume.path) || (!now && !now.Is(Code::kNotFound))) return now;
  std::vector<std::string_view> path = StepsOf(volume.path);
  const Planned planned = PlannedAt(path, pod);
  if (volume.type == HostPathType::kDirectory && planned == Planned::kFolder) return {};
  if (volume.type == HostPathType::kFile && planned == Planned::kFile) return {};
  if (volume.type != HostPathType::kFileOrCreate || path.empty()) return now;
  if (planned == Planned::kFolder) {
    return Error{"hostPath type check failed: another of the pod's volumes makes a directory of " + volume.path};
  }
  path.pop_back();
  return PlannedAt(path, pod) == Planned::kFolder ? Status() : now;
}

Task<Status> CheckHostPaths(Loop& loop, PodPtr pod, const PathSettings& paths) {
  return Offload(loop, [pod, paths]() -> Status {
    for (const Volume* volume : MountedVolumes(pod->spec)) {
      const auto* host_path = std::get_if<HostPathVolume>(&volume->source);
      if (host_path == nullptr) continue;
      Status checked = CheckPlannedHostPath(*host_path, *pod);
      if (checked) checked = CheckAwaitedPaths(*volume, *pod, paths);
      if (!checked) return VolumeError(*pod, *volume, checked.error());
    }
    return CheckDevices(*pod);
  });
}

}  // namespace podloop
