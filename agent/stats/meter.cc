#include "agent/stats/meter.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <tuple>

#include "agent/stats/runtime_stats.h"
#include "api/pod_facts.h"
#include "base/loop/async.h"
#include "base/proc.h"
#include "runtime/cgroups/cgroup_control.h"

namespace podloop {
namespace {

// A stuck runtime or a dead disk must not keep memory from being watched.
constexpr Duration kLongestReading = 2s;

std::optional<FilesystemLevel> MeasureFilesystem(const std::string& path) {
  struct statvfs disk{};
  if (statvfs(path.c_str(), &disk) != 0) return std::nullopt;
  const auto bytes = [&](fsblkcnt_t blocks) { return static_cast<int64_t>(uint64_t{blocks} * disk.f_frsize); };
  return FilesystemLevel{.bytes = {bytes(disk.f_bavail), bytes(disk.f_blocks)},
                         .inodes = {static_cast<int64_t>(disk.f_ffree), static_cast<int64_t>(disk.f_files)},
                         .used_bytes = bytes(disk.f_blocks - disk.f_bfree),
                         .id = disk.f_fsid};
}

std::optional<Level> PidLevel() {
  const int64_t most = std::min(LeadingNumber(ReadTrimmed("/proc/sys/kernel/pid_max")),
                                LeadingNumber(ReadTrimmed("/proc/sys/kernel/threads-max")));
  // Such as "0.20 0.18 0.12 1/80 11206", where 80 threads exist.
  const std::string load = ReadTrimmed("/proc/loadavg");
  const int64_t threads = LeadingNumber(std::string_view(load).substr(load.find('/') + 1));
  return most > 0 ? std::optional(Level{most - threads, most}) : std::nullopt;
}

PodDisk MeasureWithoutLayers(const PathSettings& paths, const CgroupTree& cgroups, const Pod& pod) {
  PodDisk disk = MeasureFolders(paths, pod);
  if (cgroups.per_qos()) AddDeletedFiles(disk, pod, ProcessesIn(cgroups, cgroups.OfPod(pod.uid, QosOf(pod.spec))));
  return disk;
}

void AddLayers(PodDisk& disk, const std::vector<cri::ContainerStats>& containers) {
  // A container counts once, however many of its instances the runtime still has.
  std::map<std::string, TreeUsage> largest;
  for (const cri::ContainerStats& stats : containers) {
    const TreeUsage own{static_cast<int64_t>(stats.writable_layer_bytes),
                        static_cast<int64_t>(stats.writable_layer_inodes)};
    disk.layer_of_instance[stats.id] = own;
    TreeUsage& layer = largest[stats.name];
    layer = {std::max(layer.bytes, own.bytes), std::max(layer.inodes, own.inodes)};
  }
  for (const auto& [name, layer] : largest) disk.Add(disk.layers[name], layer);
}

}  // namespace

int64_t OrdinaryMemory(const ResourceList& capacity) {
  int64_t bytes = AmountOf(capacity, "memory").Value();
  for (const auto& [name, amount] : capacity) bytes -= name.starts_with("hugepages-") ? amount.Value() : 0;
  return std::max<int64_t>(bytes, 0);
}

Task<NodeLevels> MachineMeter::Levels() {
  NodeLevels levels;
  if (image_folder_.empty()) {
    const auto images = co_await WithTimeout(loop_, kLongestReading, runtime_.ImageFilesystem());
    if (images && *images) {
      image_folder_ = (*images)->mountpoint;
      if ((*images)->container_mountpoint != image_folder_) layer_folder_ = (*images)->container_mountpoint;
    }
  }
  // The token lives as long as the job, so a dead disk ties up one thread and no more.
  if (measuring_disks_.expired()) {
    auto token = std::make_shared<bool>();
    measuring_disks_ = token;
    auto measure = [token = std::move(token), root = settings_.paths.root_dir, images = image_folder_,
                    layers = layer_folder_]() mutable {
      std::tuple all(MeasureFilesystem(root), MeasureFilesystem(images), MeasureFilesystem(layers));
      token.reset();
      return all;
    };
    const auto disks = co_await WithTimeout(loop_, kLongestReading, Offload(loop_, std::move(measure)));
    if (disks) std::tie(levels.nodefs, levels.imagefs, levels.containerfs) = *disks;
  }
  const int64_t memory = AmountOf(node_.capacity, "memory").Value();
  const int64_t reserved = AmountOf(settings_.node.reserved, "memory").Value();
  levels.memory = MemoryLevel("/", OrdinaryMemory(node_.capacity));
  if (reserved > 0 && settings_.cgroups.enforce_allocatable) {
    levels.pods_memory = MemoryLevel(cgroups_.Kubepods(), memory - reserved);
  }
  levels.pids = PidLevel();
  co_return levels;
}

std::optional<Level> MachineMeter::MemoryLevel(std::string_view cgroup, int64_t capacity) const {
  const auto usage = cgroups_.MemoryUsage(cgroup);
  if (!usage) return std::nullopt;
  return Level{std::max<int64_t>(capacity - static_cast<int64_t>(usage->working_set_bytes), 0), capacity,
               static_cast<int64_t>(usage->active_file_bytes)};
}

Task<Result<CgroupUsage>> MachineMeter::PodUsage(PodPtr pod) {
  if (cgroups_.per_qos()) co_return cgroups_.Usage(cgroups_.OfRunningPod(pod->uid, QosOf(pod->spec)));
  const StatsByPod told = co_await ListStatsOf(loop_, runtime_, {pod->uid});
  if (told.empty()) co_return Error{"the runtime gives no statistics of the pod", Code::kUnavailable};
  CgroupUsage sum;
  for (const cri::ContainerStats& stats : told.at(pod->uid)) {
    sum.cpu_nanoseconds += stats.cpu_nanoseconds;
    sum.memory_bytes += stats.usage_bytes;
    sum.working_set_bytes += stats.working_set_bytes;
    sum.rss_bytes += stats.rss_bytes;
  }
  co_return sum;
}

Task<PodDisks> MachineMeter::Disks(std::vector<PodPtr> pods) {
  PodDisks disks;
  std::vector<PodUid> uids;
  uids.reserve(pods.size());
  for (const PodPtr& pod : pods) {
    PodDisk disk = co_await Offload(loop_, [paths = settings_.paths, cgroups = cgroups_, pod] {
      return MeasureWithoutLayers(paths, cgroups, *pod);
    });
    disks[pod->uid] = std::move(disk);
    uids.push_back(pod->uid);
  }
  const StatsByPod told = co_await ListStatsOf(loop_, runtime_, std::move(uids));
  for (auto& [uid, disk] : disks) {
    disk.lacks_layers = !told.contains(uid);
    if (!disk.lacks_layers) AddLayers(disk, told.at(uid));
  }
  co_return disks;
}

Task<Survey> MachineMeter::Surveyed(std::vector<SurveyedPod> pods, Detail detail) {
  // The job holds the turn, so callers that hang up cannot make many threads work at once.
  struct Turn {
    std::shared_ptr<Semaphore> queue;
    Semaphore::Permit permit;
  };
  Semaphore::Permit permit = co_await one_survey_->Acquire();
  auto take = [turn = Turn{one_survey_, std::move(permit)}, tree = cgroups_, pods = std::move(pods), detail]() mutable {
    return TakeSurvey(tree, std::move(pods), detail);
  };
  Survey survey = co_await Offload(loop_, std::move(take));
  survey.at = loop_.WallNow();
  co_return survey;
}

}  // namespace podloop
