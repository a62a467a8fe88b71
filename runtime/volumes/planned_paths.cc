#include "runtime/volumes/planned_paths.h"

#include <algorithm>

#include "api/pod_facts.h"
#include "base/files.h"
#include "base/text.h"
#include "runtime/volumes/host_paths.h"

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

}  // namespace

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

}  // namespace podloop
