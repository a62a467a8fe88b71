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
#include "runtime/volumes/tree.h"

namespace podloop {
namespace {

constexpr Duration kLongestWaitForWalk = 2s;

std::string WithFinalSlash(const std::string& path) { return std::filesystem::path(path + "/").lexically_normal(); }

int64_t BytesWrittenBy(int pid) {
  const std::string counters = ReadTrimmed(fmt::format("/proc/{}/io", pid));
  return LeadingNumber(ValueAfter(counters, "write_bytes:"));
}

std::optional<int64_t> BytesIn(const std::string& path, uint64_t filesystem) {
  struct statvfs disk{};
  struct stat file{};
  if (statvfs(path.c_str(), &disk) != 0 || disk.f_fsid != filesystem || stat(path.c_str(), &file) != 0) return 0;
  if (!S_ISDIR(file.st_mode)) return file.st_blocks * S_BLKSIZE;
  const auto usage = MeasureTree(path);
  return usage ? std::optional(usage->bytes) : std::nullopt;
}

std::optional<HostUse> MeasureHostUse(const std::vector<std::string>& places, uint64_t filesystem,
                                      const std::set<int>& pids) {
  HostUse use;
  for (const std::string& place : places) {
    const std::optional<int64_t> bytes = BytesIn(place, filesystem);
    if (!bytes) return std::nullopt;
    use.held += *bytes;
  }
  for (const int pid : pids) use.written += BytesWrittenBy(pid);
  return use;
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
    const auto overlaps = [&](const std::string& path) {
      return WithFinalSlash(path).starts_with(folder) || folder.starts_with(WithFinalSlash(path));
    };
    if (overlaps(paths.root_dir) || overlaps(paths.pod_logs_dir)) continue;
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
  const std::optional<HostUse> use =
      co_await Offload(loop_, [pod, filesystem, cgroups = cgroups_, places = WritableHostPaths(*pod, paths_)] {
        return MeasureHostUse(places, filesystem, ProcessesIn(cgroups, cgroups.OfPod(pod->uid, QosOf(pod->spec))));
      });
  measurements_[{pod->uid, filesystem}] = {pod, use};
  measured_.Notify();
}

}  // namespace podloop
