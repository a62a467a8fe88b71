#pragma once

#include <algorithm>
#include <optional>

#include "agent/stats/meter.h"
#include "agent/stats/stats.h"

namespace podloop {

struct StorageReadings {
  NodeLevels levels;
  PodDisks pods;
  std::optional<int64_t> image_bytes{};  // By the runtime's count.
};

// What one request has found.
struct Readings {
  NodeUsage usage;
  Survey survey;
  std::optional<StorageReadings> storage{};  // Absent when only CPU and memory are asked for.
  TimePoint taken_at{};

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
