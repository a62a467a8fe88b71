#include <fmt/format.h>

#include <algorithm>

#include "api/apps/object_checks.h"
#include "api/apps/object_parts.h"
#include "api/schema/annotations.h"
#include "api/schema/support.h"
#include "api/schema/validation.h"

namespace podloop {
namespace {

// The template with a volume for each claim template, which its containers may mount. No volume changes its index.
json::value WithClaimVolumes(JsonView workload) {
  json::value pod = TemplateOf(workload).Value();
  json::array volumes = JsonView(pod)["spec"]["volumes"].Items();
  for (const JsonView claim : workload["spec"]["volumeClaimTemplates"].Items()) {
    const std::string_view name = claim["metadata"]["name"].Text();
    json::object volume{{"name", name}, {"persistentVolumeClaim", json::object{{"claimName", name}}}};
    auto* same = std::ranges::find(volumes, name, [](JsonView one) { return one["name"].Text(); });
    (same == volumes.end() ? volumes.emplace_back(nullptr) : *same) = std::move(volume);
  }
  if (!volumes.empty()) MappingAt(pod, "spec").get_object()["volumes"] = std::move(volumes);
  return pod;
}

void CheckTemplate(const Cursor& workload) {
  json::value whole = WithClaimVolumes(workload.view());
  // Admission gives each pod an account.
  if (JsonView(whole)["spec"]) MappingAt(whole, "spec").get_object().emplace("serviceAccountName", "default");
  const Cursor pod(whole, TemplateOf(workload).path(), workload.findings());
  ValidatePodTemplate(pod);
  const Cursor spec = pod["spec"];
  for (const Refusal& refusal : FindGaps(spec.view(), Source::kApp).refusals) {
    spec.findings().Fail(spec.path() + "." + refusal.path, refusal.reason + "; remove it");
  }
  spec["readinessGates"].Forbid("nothing here sets a pod's conditions, so it would never be Ready; remove it");
  for (const Cursor& volume : spec["volumes"].Each()) {
    const Cursor claim = volume["ephemeral"]["volumeClaimTemplate"]["spec"];
    CheckClaimIsPlain(claim);
    CheckClaimNeedsNoVolume(claim);
  }
}

void CheckRevertAnnotation(const Cursor& workload, WorkloadKind kind) {
  if (kind == WorkloadKind::kPod) return;
  const Cursor annotations = workload["metadata"]["annotations"];
  CheckPodloopAnnotations(annotations);
  for (const auto& member : annotations.Members()) {
    if (member.key().starts_with("podloop.io/") && member.key() != kRevertAnnotation) {
      annotations[member.key()].Warn("has no effect here; it belongs in the metadata of the pods' template");
    }
  }
  const Cursor own = annotations[kRevertAnnotation];
  const Cursor of_pods = TemplateOf(workload)["metadata"]["annotations"][kRevertAnnotation];
  if (kind == WorkloadKind::kStatefulSet || kind == WorkloadKind::kDaemonSet) {
    if (of_pods) of_pods.Warn("has no effect in a template; move it to the workload's own metadata");
  } else if (own || of_pods) {
    (own ? own : of_pods)
        .Warn(fmt::format("has no effect on a {}; set its {}", Name(kind),
                          kind == WorkloadKind::kDeployment ? "progressDeadlineSeconds" : "activeDeadlineSeconds"));
  }
}

void CheckStrategy(const Cursor& strategy, WorkloadKind kind) {
  const Cursor rolling = strategy["rollingUpdate"];
  const Cursor type = strategy["type"];
  if (kind == WorkloadKind::kDaemonSet && type.Text() == "OnDelete") {
    return type.Warn("has no effect: a release that changes the pod replaces it; to choose when, use a StatefulSet");
  }
  if (type.Text() != "RollingUpdate") return rolling.Forbid("needs type: RollingUpdate");
  const Cursor unavailable = rolling["maxUnavailable"];
  const Cursor surge = rolling["maxSurge"];
  const auto size = [](const Cursor& amount) { return ScaledCount(amount.view(), 100, false); };
  unavailable.FailIf(!unavailable.Text().empty() && size(unavailable) > 100, "must be at most 100%");
  unavailable.FailIf(size(unavailable) == 0 && size(surge) == 0,
                     surge ? "must not be 0 when maxSurge is 0" : "must not be 0");
  if (kind != WorkloadKind::kDaemonSet) return;
  surge.FailIf(!surge.Text().empty() && size(surge) > 100, "must be at most 100%");
  surge.FailIf(size(surge) != 0 && size(unavailable) != 0, "needs maxUnavailable: 0");
}

void CheckStatefulSet(const Cursor& set) {
  const Cursor spec = set["spec"];
  const Cursor name = set["metadata"]["name"];
  RequireSyntax(name, Syntax::kDnsLabel);
  const int64_t last = spec["ordinals"]["start"].Int() + std::max<int64_t>(spec["replicas"].Int() - 1, 0);
  name.FailIf(fmt::format("{}-{}", name.Text(), last).size() > 63,
              "is too long: with the ordinal it is a host name, of at most 63 characters");
  std::vector<Cursor> names;
  for (const Cursor& claim : spec["volumeClaimTemplates"].Each()) {
    names.push_back(claim["metadata"]);
    ValidateMetadata(claim["metadata"]);
    RequireSyntax(claim["metadata"]["name"], Syntax::kDnsLabel);
    CheckClaim(claim);
  }
  RequireUnique(names, "name");
  const Cursor retention = spec["persistentVolumeClaimRetentionPolicy"];
  if (retention["whenDeleted"].Text() == "Delete" || retention["whenScaled"].Text() == "Delete") {
    retention.Warn("has no effect: claims are always kept; remove one with podloopctl volumes delete");
  }
}

void CheckReplicated(const Cursor& workload, WorkloadKind kind) {
  const Cursor spec = workload["spec"];
  const Cursor selector = spec["selector"];
  selector.FailIf(selector.Members().empty(), "must select the template's labels, as with matchLabels");
  CheckSelectsTemplate(spec);
  const Cursor pod = spec["template"]["spec"];
  pod["restartPolicy"].FailIf(pod["restartPolicy"].Text() != "Always",
                              fmt::format("must be Always in a {}; for pods that end, use a Job", Name(kind)));
  pod["activeDeadlineSeconds"].Forbid(fmt::format("cannot be set in a {}", Name(kind)));
  if (spec["template"]) CheckStrategy(StrategyOf(workload), kind);
  if (kind == WorkloadKind::kStatefulSet) CheckStatefulSet(workload);
  if (kind != WorkloadKind::kDeployment) return;
  const Cursor deadline = spec["progressDeadlineSeconds"];
  deadline.FailIf(deadline.Int() <= spec["minReadySeconds"].Int(), "must be greater than minReadySeconds");
  spec["paused"].Forbid("an app is released as a whole, so one Deployment cannot be paused; remove it");
}

}  // namespace

void CheckSelectsTemplate(const Cursor& spec) {
  const Cursor selector = spec["selector"];
  ValidateLabelSelector(selector);
  const Cursor labels = spec["template"]["metadata"]["labels"];
  for (const auto& [key, value] : selector["matchLabels"].Members()) {
    if (labels.view()[key].Value() == value) continue;
    labels.Fail(fmt::format("must match the selector, which needs {}: {}", key, Quoted(JsonView(value).Text())));
  }
  for (const Cursor& requirement : selector["matchExpressions"].Each()) {
    if (!MeetsRequirement(labels.view(), requirement.view())) labels.Fail("must match " + requirement.path());
  }
}

void CheckWorkload(const Cursor& workload) {
  const WorkloadKind kind = WorkloadKindOf(workload.view()).value_or(WorkloadKind::kPod);
  const Cursor claims = workload["spec"]["volumeClaimTemplates"];
  if (claims.Items().size() > kMaxClaimTemplates) {
    return claims.Fail(fmt::format("must be at most {} claims", kMaxClaimTemplates));
  }
  CheckTemplate(workload);
  CheckRevertAnnotation(workload, kind);
  if (kind == WorkloadKind::kJob || kind == WorkloadKind::kCronJob) {
    CheckJob(workload);
  } else if (kind != WorkloadKind::kPod) {
    CheckReplicated(workload, kind);
  }
}

}  // namespace podloop
