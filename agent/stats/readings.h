#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "agent/stats/meter.h"
#include "agent/stats/stats.h"

namespace podloop {

struct StorageReadings {
  NodeLevels levels;
  std::map<PodUid, PodDisk> pods;
  std::optional<int64_t> image_bytes{};  // By the runtime's count.
};

// What one request has found. Containers' CPU and memory are the runtime's figures, which hold inside a virtual
// machine too; the survey has what the runtime does not say.
struct Readings {
  NodeUsage usage;
  Survey survey;
  std::optional<StorageReadings> storage{};  // Absent when only CPU and memory are asked for.

  // Null where the survey has found no cgroup.
  const CgroupFigures* FiguresOfNode() const { return Of(survey.machine); }
  const CgroupFigures* FiguresOf(const PodUsage& pod) const {
    const SurveyedPod* surveyed = survey.Find(pod.pod->uid);
    return surveyed != nullptr ? Of(surveyed->cgroup) : nullptr;
  }
  const CgroupFigures* FiguresOf(const PodUsage& pod, const ContainerUsage& container) const {
    const SurveyedPod* surveyed = survey.Find(pod.pod->uid);
    if (surveyed == nullptr) return nullptr;
    const auto found = std::ranges::find(surveyed->containers, container.id.value, &SurveyedContainer::id);
    return found != surveyed->containers.end() ? Of(found->cgroup) : nullptr;
  }

 private:
  static const CgroupFigures* Of(const std::optional<SurveyedCgroup>& cgroup) {
    return cgroup ? &cgroup->figures : nullptr;
  }
};

}  // namespace podloop
