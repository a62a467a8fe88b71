#include "agent/stats/host_writes.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <filesystem>
#include <set>

#include "api/pod_facts.h"
#include "base/files.h"
#include "base/proc.h"
#include "runtime/cgroups/cgroup_control.h"

namespace podloop {
namespace {

constexpr Duration kLongestWaitForWalk = 2s;

std::string WithFinalSlash(const std::string& path) { return std::filesystem::path(path + "/").lexically_normal(); }

int64_t BytesWrittenBy(int pid) {
  constexpr std::string_view kField = "\nwrite_bytes: ";
  const std::string counters = ReadTrimmed(fmt::format("/proc/{}/io", pid));
  const size_t at = counters.find(kField);
  return at == std::string::npos ? 0 : LeadingNumber(std::string_view(counters).substr(at + kField.size()));
}

TreeUsage MeasureHostPath(const std::string& path, uint64_t filesystem) {
  struct statvfs disk{};
  struct stat file{};
  if (statvfs(path.c_str(), &disk) != 0 || disk.f_fsid != filesystem || stat(path.c_str(), &file) != 0) return {};
  if (!S_ISDIR(file.st_mode)) return {file.st_blocks * S_BLKSIZE, 1};
  const auto usage = MeasureTree(path);
  return usage ? *usage : TreeUsage();
}

}  // namespace

std::vector<std::string> WritableHostPaths(const Pod& pod, const PathSettings& paths) {
  std::set<std::string> folders;
  for (const Container& container : pod.spec.containers) {
    for (const VolumeMount& mount : container.mounts) {
      const auto volume = std::ranges::find(pod.spec.volumes, mount.name, &Volume::name);
      const auto* host_path = volume != pod.spec.volumes.end() ? std::get_if<HostPathVolume>(&volume->source) : nullptr;
      if (host_path != nullptr && !mount.read_only)
        folders.insert(WithFinalSlash(host_path->path + "/" + mount.sub_path));
    }
  }
  std::vector<std::string> own;
  for (const std::string& folder : folders) {
    const auto holds = [&](const std::string& path) { return WithFinalSlash(path).starts_with(folder); };
    if (holds(paths.root_dir) || holds(paths.pod_logs_dir)) continue;
    if (own.empty() || !folder.starts_with(own.back() + "/")) own.push_back(folder.substr(0, folder.size() - 1));
  }
  return own;
}

Task<std::optional<HostUse>> HostWrites::Measure(PodPtr pod, uint64_t filesystem) {
  if (!cgroups_.per_qos() || WritableHostPaths(*pod, paths_).empty()) co_return std::nullopt;
  std::erase_if(measurements_, [](const auto& entry) { return entry.second.pod.expired(); });
  Measurement& measurement = measurements_[{pod->uid, filesystem}];
  if (!std::exchange(measurement.under_way, true)) {
    measurement.pod = pod;
    tasks_.Spawn(Walk(pod, filesystem));
    const TimePoint deadline = loop_.Now() + kLongestWaitForWalk;
    while (measurement.under_way && loop_.Now() < deadline) co_await measured_.WaitUntil(deadline);
  }
  co_return measurement.use;
}

Task<> HostWrites::Walk(PodPtr pod, uint64_t filesystem) {
  const HostUse use =
      co_await Offload(loop_, [pod, filesystem, cgroups = cgroups_, places = WritableHostPaths(*pod, paths_)] {
        HostUse found;
        for (const std::string& place : places) {
          const TreeUsage usage = MeasureHostPath(place, filesystem);
          found.held = {found.held.bytes + usage.bytes, found.held.inodes + usage.inodes};
        }
        for (const int pid : ProcessesIn(cgroups, cgroups.OfPod(pod->uid, QosOf(pod->spec))))
          found.written += BytesWrittenBy(pid);
        return found;
      });
  measurements_[{pod->uid, filesystem}] = {pod, use};
  measured_.Notify();
}

}  // namespace podloop
