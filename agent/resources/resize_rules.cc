#include "agent/resources/resize_rules.h"

#include <fmt/core.h>

#include "api/pod_facts.h"

namespace podloop {
namespace {

std::string UnlessEnabled(Feature feature, const NodeSettings& settings) {
  return settings.disabled_features.contains(feature) ? fmt::format("the feature gate {} is off", GateOf(feature)) : "";
}

std::string WhyNeverResized(const Pod& allocated, const Container& before, const Pod& desired, const Container& after,
                            const NodeSettings& settings) {
  const Size from = SizeOf(before.resources);
  const Size to = SizeOf(after.resources);
  const bool guaranteed = QosOf(desired.spec) == Qos::kGuaranteed;
  if (guaranteed && settings.static_cpu_policy && from.cpu_request != to.cpu_request)
    return "Resize is infeasible for Guaranteed Pods alongside CPU Manager policy \"static\"";
  if (guaranteed && settings.static_memory_policy && from.memory_request != to.memory_request)
    return "Resize is infeasible for Guaranteed Pods alongside Memory Manager policy \"Static\"";
  const bool swaps = settings.limited_swap && (MaySwap(allocated, before) || MaySwap(desired, after));
  if (swaps && from.memory_request != to.memory_request && !after.restarts_for_memory)
    return "In-place resize of containers with swap is not supported.";
  return from != to && after.role == ContainerRole::kInit ? UnlessEnabled(Feature::kInitContainerResize, settings) : "";
}

Size SizeInStatus(const Resources& actual, const ResourceList& allocated) {
  return SizeOf({allocated.empty() ? actual.requests : allocated, actual.limits});
}

}  // namespace

std::string WhyNeverResized(const Pod& allocated, const Pod& desired, const NodeSettings& settings) {
  std::string why = UnlessEnabled(Feature::kResize, settings);
  if (why.empty() && SizeOf(allocated.spec.resources) != SizeOf(desired.spec.resources))
    why = UnlessEnabled(Feature::kPodLevelResize, settings);
  for (const Container& after : desired.spec.containers) {
    const Container* before = allocated.FindContainer(after.name);
    if (why.empty() && before != nullptr) why = WhyNeverResized(allocated, *before, desired, after, settings);
  }
  return why;
}

ResizeRank RankOfResize(const Pod& allocated, const Pod& desired) {
  const Size from = TotalSize(allocated.spec);
  const Size to = TotalSize(desired.spec);
  return {to.cpu_request > from.cpu_request || to.memory_request > from.memory_request, -int64_t{PriorityOf(desired)},
          QosOf(desired.spec) != Qos::kGuaranteed};
}

PodSizes SizesInStatus(const Pod& pod) {
  const PodStatus* status = pod.api_status.get();
  // Without a pending resize, the agent that saw this generation accepted it.
  if (status == nullptr ||
      (status->observed_generation >= pod.generation && status->FindCondition(kResizePending) == nullptr))
    return {};
  PodSizes sizes;
  if (status->resources) sizes[""] = SizeInStatus(*status->resources, status->allocated);
  for (const auto* list : {&status->init_containers, &status->containers}) {
    for (const ContainerStatus& container : *list) {
      if (container.resources) sizes[container.name] = SizeInStatus(*container.resources, container.allocated);
    }
  }
  return sizes;
}

}  // namespace podloop
