#include "api/apps/object_parts.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace podloop {

std::optional<WorkloadKind> WorkloadKindOf(JsonView object) {
  using enum WorkloadKind;
  for (const WorkloadKind kind : {kDeployment, kStatefulSet, kDaemonSet, kJob, kCronJob, kPod}) {
    if (Name(kind) == object["kind"].Text()) return kind;
  }
  return std::nullopt;
}

std::string ObjectTitle(std::string_view kind, std::string_view ns, std::string_view name) {
  if (!IsNamespaced(kind)) return ValidUtf8(fmt::format("{} {:.253}", kind, name));
  return ValidUtf8(fmt::format("{:.63} {:.63}/{:.253}", kind, ns.empty() ? "default" : ns, name));
}

std::string ObjectTitle(JsonView object) {
  return ObjectTitle(object["kind"].Text(), object["metadata"]["namespace"].Text(), object["metadata"]["name"].Text());
}

json::value& MappingAt(json::value& parent, std::string_view key) {
  json::value& value = (parent.is_object() ? parent.get_object() : parent.emplace_object())[key];
  if (!value.is_object()) value.emplace_object();
  return value;
}

json::value& MutableJobSpecOf(json::value& workload) {
  const bool cron = WorkloadKindOf(workload) == WorkloadKind::kCronJob;
  json::value& spec = MappingAt(workload, "spec");
  return cron ? MappingAt(MappingAt(spec, "jobTemplate"), "spec") : spec;
}

json::value& MutableTemplateOf(json::value& workload) {
  return WorkloadKindOf(workload) == WorkloadKind::kPod ? workload : MappingAt(MutableJobSpecOf(workload), "template");
}

int64_t ScaledCount(JsonView amount, int64_t total, bool round_up) {
  const std::string_view text = amount.Text();
  if (text.empty()) return amount.Int();
  const int64_t percent = ParseNumber<uint32_t>(text.substr(0, text.size() - 1)).value_or(0);
  return (percent * total + (round_up ? 99 : 0)) / 100;
}

int64_t PodsAtOnce(JsonView workload) {
  const JsonView spec = JobSpecOf(workload);
  const int64_t count = std::min(spec["parallelism"].Int(spec["replicas"].Int(1)), spec["completions"].Int(INT32_MAX));
  return std::max<int64_t>(count, 0);
}

bool MeetsRequirement(JsonView labels, JsonView requirement) {
  const JsonView value = labels[requirement["key"].Text()];
  const std::string_view op = requirement["operator"].Text();
  if (op == "Exists" || op == "DoesNotExist") return static_cast<bool>(value) == (op == "Exists");
  return (std::ranges::count(requirement["values"].Items(), value.Value()) > 0) == (op == "In");
}

std::string TemplateClaimTitle(JsonView set, JsonView pattern, int64_t pod) {
  return ObjectTitle("PersistentVolumeClaim", set["metadata"]["namespace"].Text(),
                     fmt::format("{}-{}-{}", pattern["metadata"]["name"].Text(), set["metadata"]["name"].Text(),
                                 set["spec"]["ordinals"]["start"].Int() + pod));
}

bool HasClaimTemplate(JsonView workload, std::string_view volume_name) {
  return std::ranges::any_of(workload["spec"]["volumeClaimTemplates"].Items(),
                             [&](JsonView claim) { return claim["metadata"]["name"].Text() == volume_name; });
}

}  // namespace podloop
