#include "agent/stats/node_stats.h"

#include <algorithm>

#include "agent/stats/cadvisor_format.h"
#include "agent/stats/resource_format.h"
#include "agent/stats/runtime_stats.h"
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

// In a virtual machine or under gVisor, a container has no cgroup on the host, or an idle one.
bool CgroupsTellAll(const SurveyedPod& pod) {
  return pod.pod->spec.runtime_class.empty() && std::ranges::all_of(pod.containers, [](const SurveyedContainer& one) {
           return one.cgroup && one.cgroup->figures.usage.cpu_nanoseconds > 0;
         });
}

std::optional<Usage> UsageOf(const SurveyedContainer& container, const std::vector<cri::ContainerStats>& told) {
  const auto stats = std::ranges::find(told, ContainerId(container.id), &cri::ContainerStats::id);
  if (stats == told.end()) return std::nullopt;
  return Usage{.at = stats->at,
               .cpu_nanoseconds = stats->cpu_nanoseconds,
               .working_set_bytes = stats->working_set_bytes,
               .usage_bytes = stats->usage_bytes,
               .rss_bytes = stats->rss_bytes};
}

Usage SumOf(const std::vector<ContainerUsage>& containers, WallTime at) {
  Usage sum{.at = at};
  for (const ContainerUsage& container : containers) {
    sum.cpu_nanoseconds += container.usage.cpu_nanoseconds;
    sum.working_set_bytes += container.usage.working_set_bytes;
    sum.usage_bytes += container.usage.usage_bytes;
    sum.rss_bytes += container.usage.rss_bytes;
  }
  return sum;
}

// The runtime's figures count where it has given any. Of two instances of a container, the newer one does.
PodUsage UsageOf(const SurveyedPod& pod, const StatsByPod& told, WallTime at) {
  const auto from_runtime = told.find(pod.pod->uid);
  std::map<std::string_view, const SurveyedContainer*> newest;
  for (const SurveyedContainer& container : pod.containers) {
    const SurveyedContainer*& known = newest[container.name];
    if (known == nullptr || known->started_at < container.started_at) known = &container;
  }
  PodUsage whole{pod.pod, pod.started_at};
  for (const auto& [name, container] : newest) {
    std::optional<Usage> usage;
    if (from_runtime != told.end()) usage = UsageOf(*container, from_runtime->second);
    if (!usage && container->cgroup) usage = UsageOf(container->cgroup->figures.usage, at);
    if (usage) whole.containers.push_back({container->name, container->started_at, *usage, ContainerId(container->id)});
  }
  whole.usage = pod.cgroup ? UsageOf(pod.cgroup->figures.usage, at) : SumOf(whole.containers, at);
  return whole;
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
  Readings readings;
  readings.survey = co_await meter_.Surveyed(PodsToSurvey(pods_), detail);
  readings.taken_at = loop_.Now();
  const Survey& survey = readings.survey;
  const auto machine = meter_.NodeUsage();
  if (!machine) co_return machine.error();
  NodeUsage& node = readings.usage;
  node.usage = UsageOf(*machine, loop_.WallNow());
  for (const auto& [name, cgroup] : survey.system) {
    if (!name.empty()) node.system.push_back({name, survey.booted_at, UsageOf(cgroup.figures.usage, survey.at)});
  }

  // The runtime would only have each shim read the same files again.
  std::vector<PodUid> to_ask;
  for (const SurveyedPod& pod : survey.pods) {
    if (!CgroupsTellAll(pod)) to_ask.push_back(pod.pod->uid);
  }
  const StatsByPod told = co_await ListStatsOf(loop_, runtime_, to_ask);
  for (const SurveyedPod& pod : survey.pods) {
    PodUsage usage = UsageOf(pod, told, survey.at);
    if (!usage.containers.empty()) node.pods.push_back(std::move(usage));
  }
  if (node.pods.empty() && told.size() < to_ask.size())
    co_return Error{"the runtime gives no statistics", Code::kUnavailable};
  co_return readings;
}

Task<Result<Readings>> NodeStats::ReadWithRates(Detail detail) {
  // Each request keeps its own starting point, which another that ends meanwhile must not move.
  std::shared_ptr<const CpuReading> earlier = last_reading_;
  if (!earlier || loop_.Now() - earlier->at > kLongestRateWindow) {
    auto first = co_await Read(Detail::kUsage);
    if (!first) co_return first;
    earlier = std::make_shared<const CpuReading>(first->usage, first->taken_at);
  }
  co_await Sleep(loop_, earlier->at + kShortestRateWindow - loop_.Now());
  auto readings = co_await Read(detail);
  if (!readings) co_return readings;
  earlier->FillRates(readings->usage, readings->taken_at);
  last_reading_ = std::make_shared<const CpuReading>(readings->usage, readings->taken_at);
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
    std::vector<PodPtr> pods;
    pods.reserve(readings->usage.pods.size());
    for (const PodUsage& pod : readings->usage.pods) pods.push_back(pod.pod);
    storage.pods = co_await meter_.Disks(std::move(pods));
    for (auto& [uid, disk] : storage.pods) {
      if (driver_usage_) disk.driven = driver_usage_(uid);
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
