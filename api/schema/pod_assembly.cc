#include "api/schema/pod_assembly.h"

#include <fmt/format.h>

#include <limits>

#include "api/fields.h"
#include "api/schema/annotations.h"
#include "api/schema/pod_spec_reader.h"
#include "api/schema/support.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kConfigPrefix = "kubernetes.io/config.";

std::string CarriedMetadata(JsonView metadata) {
  std::vector<std::string> members;
  for (const char* key : {"generateName", "ownerReferences", "finalizers"}) {
    if (metadata[key]) members.push_back(fmt::format("\"{}\":{}", key, json::serialize(metadata[key].Value())));
  }
  return Join(members, ",");
}

// Such a pod runs only if another agent started it. A misread probe may fail for want of TLS or the like, so it may
// keep a container from being ready, as under an older kubelet, but must not kill it.
void DisarmMisreadProbes(Pod& pod) {
  if (pod.unsupported.empty()) return;
  for (Container& container : pod.spec.containers) {
    const std::string field = FieldOf(pod, container);
    if (HasUnsupportedPart(pod, field + ".livenessProbe")) container.liveness.reset();
    if (!container.startup || !HasUnsupportedPart(pod, field + ".startupProbe")) continue;
    container.startup->failure_threshold = std::numeric_limits<int>::max();
    // The startup probe may pass too early to hold it off.
    container.liveness.reset();
  }
}

}  // namespace

StringMap OwnAnnotations(JsonView metadata) {
  StringMap annotations = metadata["annotations"].Map();
  std::erase_if(annotations, [](const auto& entry) { return entry.first.starts_with(kConfigPrefix); });
  return annotations;
}

PodPtr WithSpec(Pod pod, JsonView metadata, JsonView spec) {
  const std::optional<Qos> qos = pod.spec.qos;
  pod.labels = metadata["labels"].Map();
  pod.metadata_json = CarriedMetadata(metadata);
  pod.spec = ReadPodSpec(spec, pod.name);
  pod.spec_json = json::serialize(spec.Members());
  pod.spec_json.shrink_to_fit();
  pod.options = ReadPodloopOptions(pod.annotations, pod.source);
  const Gaps gaps = FindGaps(spec, pod.source);
  for (const Refusal& refusal : gaps.refusals) {
    pod.unsupported.push_back(fmt::format("spec.{}: {}", refusal.path, refusal.reason));
  }
  for (const std::string& path : gaps.unknown) pod.unknown_fields.push_back("spec." + path);
  if (!pod.IsStatic()) DisarmMisreadProbes(pod);
  pod.spec.qos = qos;
  return std::make_shared<const Pod>(std::move(pod));
}

}  // namespace podloop
