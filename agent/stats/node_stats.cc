#include "agent/stats/node_stats.h"

#include <algorithm>

#include "agent/stats/cadvisor_format.h"
#include "agent/stats/resource_format.h"
#include "agent/stats/summary_format.h"
#include "base/loop/async.h"

namespace podloop {
namespace {

// Two readings give a rate if they are this far apart.
constexpr Duration kShortestRateWindow = 500ms;
constexpr Duration kLongestRateWindow = 2min;

Usage UsageOf(const CgroupUsage& cgroup, WallTime at) {
  return {.at = at,
          .cpu_nanoseconds = cgroup.cpu_nanoseconds,
          .working_set_bytes = cgroup.working_set_bytes,
          .usage_bytes = cgroup.memory_bytes,
          .rss_bytes = cgroup.rss_bytes};
}

// Nothing unless the instance is the one that runs now.
std::optional<ContainerUsage> UsageOf(const cri::ContainerStats& stats, const ObservedPod& observed) {
  const Instance* instance = observed.Newest(stats.name);
  if (instance == nullptr || instance->id != stats.id || instance->state != InstanceState::kRunning)
    return std::nullopt;
  return ContainerUsage{.name = stats.name,
                        .started_at = instance->started_at,
                        .usage = {.at = stats.at,
                                  .cpu_nanoseconds = stats.cpu_nanoseconds,
                                  .working_set_bytes = stats.working_set_bytes,
                                  .usage_bytes = stats.usage_bytes,
                                  .rss_bytes = stats.rss_bytes},
                        .writable_layer_bytes = stats.writable_layer_bytes,
                        .writable_layer_inodes = stats.writable_layer_inodes,
                        .id = stats.id};
}

// Calls `visit` with a pod's uid, a container's name and their usage. The name is empty for a total, and the uid
// outside pods.
void ForEachUsage(auto& node, const auto& visit) {
  visit(PodUid(), "", node.usage);
  for (auto& cgroup : node.system) visit(PodUid(), cgroup.name, cgroup.usage);
  for (auto& pod : node.pods) {
    visit(pod.pod->uid, "", pod.usage);
    for (auto& container : pod.containers) visit(pod.pod->uid, container.name, container.usage);
  }
}

}  // namespace

struct NodeStats::CpuReading {
  CpuReading(const NodeUsage& node, TimePoint now) : at(now) {
    ForEachUsage(node, [&](const PodUid& pod, const std::string& container, const Usage& usage) {
      nanoseconds[{pod, container}] = usage.cpu_nanoseconds;
    });
  }

  void FillRates(NodeUsage& later, TimePoint now) const {
    ForEachUsage(later, [&](const PodUid& pod, const std::string& container, Usage& usage) {
      const auto before = nanoseconds.find({pod, container});
      // A container that has restarted counts from zero again.
      if (before == nanoseconds.end() || before->second > usage.cpu_nanoseconds) return;
      usage.cpu_nanocores =
          static_cast<uint64_t>(static_cast<double>(usage.cpu_nanoseconds - before->second) / ToSeconds(now - at));
    });
  }

  TimePoint at;
  std::map<std::pair<PodUid, std::string>, uint64_t> nanoseconds;
};

Task<Result<Readings>> NodeStats::Read(Detail detail) {
  // First, so that its varying length does not skew the containers' rates.
  Readings readings;
  readings.survey = co_await meter_.Surveyed(PodsToSurvey(pods_), detail);
  const auto listed = co_await runtime_.ListStats({});
  if (!listed) co_return listed.error();
  std::map<PodUid, PodUsage> by_pod;
  for (const cri::ContainerStats& stats : *listed) {
    const auto view = pods_.Find(stats.pod);
    if (!view || view->status == nullptr || view->observed == nullptr) continue;
    auto container = UsageOf(stats, *view->observed);
    if (!container) continue;
    PodUsage& pod = by_pod.try_emplace(stats.pod, PodUsage{view->pod, view->status->start_time}).first->second;
    pod.containers.push_back(std::move(*container));
  }
  const auto machine = meter_.NodeUsage();
  if (!machine) co_return machine.error();
  NodeUsage& node = readings.usage;
  node.usage = UsageOf(*machine, loop_.WallNow());
  for (const auto& [name, cgroup] : readings.survey.system) {
    if (!name.empty())
      node.system.push_back({name, readings.survey.booted_at, UsageOf(cgroup.figures.usage, loop_.WallNow())});
  }
  for (auto& [uid, pod] : by_pod) {
    if (const CgroupFigures* figures = readings.FiguresOf(pod)) {
      pod.usage = UsageOf(figures->usage, readings.survey.at);
    } else {
      const auto sum = co_await meter_.PodUsage(pod.pod);
      pod.usage = UsageOf(sum ? *sum : CgroupUsage(), loop_.WallNow());
    }
    std::ranges::sort(pod.containers, {}, &ContainerUsage::name);
    node.pods.push_back(std::move(pod));
  }
  co_return readings;
}

Task<Result<Readings>> NodeStats::ReadWithRates(Detail detail) {
  // Each request keeps its own starting point, which another that ends meanwhile must not move.
  std::shared_ptr<const CpuReading> earlier = last_reading_;
  if (!earlier || loop_.Now() - earlier->at > kLongestRateWindow) {
    auto first = co_await Read(Detail::kUsage);
    if (!first) co_return first;
    earlier = std::make_shared<const CpuReading>(first->usage, loop_.Now());
  }
  co_await Sleep(loop_, earlier->at + kShortestRateWindow - loop_.Now());
  auto readings = co_await Read(detail);
  if (!readings) co_return readings;
  earlier->FillRates(readings->usage, loop_.Now());
  last_reading_ = std::make_shared<const CpuReading>(readings->usage, loop_.Now());
  co_return readings;
}

Task<Result<NodeUsage>> NodeStats::Gather(bool with_rates) {
  Task<Result<Readings>> reading = with_rates ? ReadWithRates(Detail::kUsage) : Read(Detail::kUsage);
  auto readings = co_await reading;
  if (!readings) co_return readings.error();
  co_return std::move(readings->usage);
}

Task<Result<Pieces>> NodeStats::Summary(bool only_cpu_and_memory) {
  auto readings = co_await ReadWithRates(only_cpu_and_memory ? Detail::kUsage : Detail::kAll);
  if (!readings) co_return readings.error();
  if (!only_cpu_and_memory) {
    StorageReadings& storage = readings->storage.emplace();
    storage.levels = co_await meter_.Levels();
    const auto images = co_await runtime_.ImageFilesystem();
    if (images) storage.image_bytes = static_cast<int64_t>(images->used_bytes);
    for (const PodUsage& pod : readings->usage.pods) {
      PodDisk disk = co_await meter_.Disk(pod.pod);
      if (driver_usage_) disk.driven = driver_usage_(pod.pod->uid);
      storage.pods[pod.pod->uid] = std::move(disk);
    }
  }
  co_return EncodeStatsSummary(node_, std::move(*readings));
}

Task<std::string> NodeStats::ResourceMetrics() {
  const auto readings = co_await Read(Detail::kUsage);
  co_return EncodeResourceMetrics(readings);
}

Task<Pieces> NodeStats::CadvisorMetrics() {
  Survey survey = co_await meter_.Surveyed(PodsToSurvey(pods_), Detail::kAll);
  co_return EncodeCadvisorMetrics(node_, std::move(survey));
}

}  // namespace podloop
