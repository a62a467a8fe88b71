#include "api/apps/app_pod.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/schema/content_hash.h"
#include "api/schema/pod_assembly.h"

namespace podloop {
namespace {

constexpr const char* kWorkloadAnnotation = "podloop.io/workload";
constexpr const char* kCompletionIndex = "batch.kubernetes.io/job-completion-index";

// A pod on its way from a template.
struct PodDraft {
  Pod pod;
  StringMap labels;
  json::object spec;
  json::array owners;
};

json::array& ListAt(json::object& parent, std::string_view key) {
  json::value& value = parent[key];
  return value.is_array() ? value.get_array() : value.emplace_array();
}

// No owner exists as an object, so its UID is made from its name. Gives that UID.
std::string SetOwner(PodDraft& draft, std::string_view api_version, std::string_view kind, std::string_view name) {
  std::string uid = ContentHash(json::value(json::array{draft.pod.origin, draft.pod.ns, kind, name}));
  for (const size_t dash : {20, 16, 12, 8}) uid.insert(dash, "-");
  draft.owners.push_back(json::object{{"apiVersion", api_version},
                                      {"kind", kind},
                                      {"name", name},
                                      {"uid", uid},
                                      {"controller", true},
                                      {"blockOwnerDeletion", true}});
  return uid;
}

void DraftStatefulPod(PodDraft& draft, const Workload& set, const PodIdentity& identity) {
  draft.labels["statefulset.kubernetes.io/pod-name"] = identity.name;
  if (identity.index) draft.labels["apps.kubernetes.io/pod-index"] = std::to_string(*identity.index);
  draft.spec["hostname"] = identity.name;
  draft.spec.erase("subdomain");
  if (!set.service_name.empty()) draft.spec["subdomain"] = set.service_name;
  for (const ClaimSpec& claim : set.claim_templates) {
    const json::object source{{"claimName", claim.name + "-" + identity.name}};
    ListAt(draft.spec, "volumes").push_back(json::object{{"name", claim.name}, {"persistentVolumeClaim", source}});
  }
}

void AddIndexVariable(json::object& container) {
  constexpr std::string_view kName = "JOB_COMPLETION_INDEX";
  json::array& env = ListAt(container, "env");
  if (std::ranges::any_of(env, [&](JsonView variable) { return variable["name"].Text() == kName; })) return;
  const json::object field{{"apiVersion", "v1"}, {"fieldPath", fmt::format("metadata.labels['{}']", kCompletionIndex)}};
  env.push_back(json::object{{"name", kName}, {"valueFrom", json::object{{"fieldRef", field}}}});
}

void DraftJobPod(PodDraft& draft, const Workload& workload, const PodIdentity& identity) {
  const std::string& job = identity.job.empty() ? workload.name : identity.job;
  const std::string uid = SetOwner(draft, "batch/v1", "Job", job);
  for (const std::string prefix : {"", "batch.kubernetes.io/"}) {
    draft.labels[prefix + "job-name"] = job;
    draft.labels[prefix + "controller-uid"] = uid;
  }
  if (!identity.index || !workload.job || !workload.job->indexed) return;
  draft.labels[kCompletionIndex] = draft.pod.annotations[kCompletionIndex] = std::to_string(*identity.index);
  draft.spec["hostname"] = fmt::format("{}-{}", job, *identity.index);
  for (const char* list : {"initContainers", "containers"}) {
    if (!draft.spec.contains(list)) continue;
    for (json::value& container : ListAt(draft.spec, list)) {
      if (container.is_object()) AddIndexVariable(container.get_object());
    }
  }
}

}  // namespace

PodPtr MakeAppPod(const Workload& workload, const PodIdentity& identity, std::string_view node_name) {
  const Pod& model = *workload.pod;
  const Result<json::value> spec = ParseJson(model.spec_json);
  PodDraft draft{.pod = {.uid = identity.uid,
                         .name = identity.name,
                         .ns = workload.ns,
                         .source = Source::kApp,
                         .manifest_name = identity.name,
                         .origin = model.origin,
                         .annotations = model.annotations,
                         .created_at = WholeSeconds(identity.created_at)},
                 .labels = model.labels,
                 .spec = (spec ? JsonView(*spec) : JsonView()).Members()};
  draft.pod.annotations["kubernetes.io/config.source"] = Name(Source::kApp);
  draft.pod.annotations["podloop.io/app"] = model.origin;
  draft.pod.annotations[kWorkloadAnnotation] = fmt::format("{}/{}", Name(workload.kind), workload.name);
  draft.spec["nodeName"] = node_name;
  switch (workload.kind) {
    case WorkloadKind::kDeployment:
      draft.labels["pod-template-hash"] = identity.version;
      SetOwner(draft, "apps/v1", "ReplicaSet", workload.name + "-" + identity.version);
      break;
    case WorkloadKind::kStatefulSet: DraftStatefulPod(draft, workload, identity); [[fallthrough]];
    case WorkloadKind::kDaemonSet:
      draft.labels["controller-revision-hash"] = identity.version;
      SetOwner(draft, "apps/v1", Name(workload.kind), workload.name);
      break;
    case WorkloadKind::kJob:
    case WorkloadKind::kCronJob: DraftJobPod(draft, workload, identity); break;
    case WorkloadKind::kPod: break;
  }
  json::object metadata{{"labels", ToJson(draft.labels)}};
  if (!draft.owners.empty()) metadata["ownerReferences"] = std::move(draft.owners);
  return WithSpec(std::move(draft.pod), json::value(std::move(metadata)), json::value(std::move(draft.spec)));
}

std::string_view WorkloadOf(const Pod& pod) {
  const auto found = pod.annotations.find(kWorkloadAnnotation);
  return !pod.IsFromApp() || found == pod.annotations.end() ? std::string_view() : found->second;
}

}  // namespace podloop
