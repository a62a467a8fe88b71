#include "api/apps/kinds.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/apps/app_schema.h"
#include "api/schema/findings.h"
#include "base/text.h"

namespace podloop {
namespace {

using Treatment = KindVerdict::Treatment;

// Some of Kubernetes' own kinds.
struct KindRow {
  std::string_view versions;  // Those that Kubernetes 1.34 serves, the newest first.
  std::string_view kinds;
  Treatment treatment;
  const schema::Fields* fields = nullptr;
  std::string_view advice{};
};

constexpr std::string_view kIngressAdvice =
    "expose the Service with type: LoadBalancer or NodePort, or run a reverse proxy in the app";
constexpr std::string_view kScalingAdvice = "set the workload's replicas and resources yourself";
constexpr std::string_view kPolicyAdvice =
    "every pod can reach every other; restrict traffic in the machine's firewall";
constexpr std::string_view kDeploymentAdvice = "podloop does not run this kind; write it as a Deployment";

constexpr KindRow kKindRows[] = {
    {"v1", "Pod", Treatment::kRead, &schema::kPod},
    {"v1", "ConfigMap", Treatment::kRead, &schema::kConfigMap},
    {"v1", "Secret", Treatment::kRead, &schema::kSecret},
    {"v1", "Service", Treatment::kRead, &schema::kService},
    {"v1", "PersistentVolumeClaim", Treatment::kRead, &schema::kClaim},
    {"v1", "PersistentVolume", Treatment::kRead, &schema::kPersistentVolume},
    {"v1", "ServiceAccount", Treatment::kRead, &schema::kServiceAccount},
    {"apps/v1", "Deployment", Treatment::kRead, &schema::kDeployment},
    {"apps/v1", "StatefulSet", Treatment::kRead, &schema::kStatefulSet},
    {"apps/v1", "DaemonSet", Treatment::kRead, &schema::kDaemonSet},
    {"batch/v1", "Job", Treatment::kRead, &schema::kJob},
    {"batch/v1", "CronJob", Treatment::kRead, &schema::kCronJob},
    {"scheduling.k8s.io/v1", "PriorityClass", Treatment::kRead, &schema::kPriorityClass},
    {"v1", "List", Treatment::kList},

    {"v1", "Namespace PodTemplate", Treatment::kAccepted},
    {"v1 events.k8s.io/v1", "Event", Treatment::kAccepted},
    {"apps/v1", "ControllerRevision", Treatment::kAccepted},
    {"policy/v1", "PodDisruptionBudget", Treatment::kAccepted},
    {"rbac.authorization.k8s.io/v1", "Role RoleBinding ClusterRole ClusterRoleBinding", Treatment::kAccepted},
    {"coordination.k8s.io/v1", "Lease", Treatment::kAccepted},

    {"networking.k8s.io/v1", "Ingress IngressClass", Treatment::kNoEffect, nullptr, kIngressAdvice},
    {"networking.k8s.io/v1", "NetworkPolicy", Treatment::kNoEffect, nullptr, kPolicyAdvice},
    {"autoscaling/v2 autoscaling/v1", "HorizontalPodAutoscaler", Treatment::kNoEffect, nullptr, kScalingAdvice},
    {"v1", "Endpoints", Treatment::kNoEffect, nullptr, kOutsideHostAdvice},
    {"discovery.k8s.io/v1", "EndpointSlice", Treatment::kNoEffect, nullptr, kOutsideHostAdvice},
    {"v1", "LimitRange ResourceQuota", Treatment::kNoEffect, nullptr, "set resources on each container"},
    {"storage.k8s.io/v1", "StorageClass", Treatment::kNoEffect, nullptr,
     "each claim gets a folder on this machine, whatever its class"},
    {"v1", "Binding ComponentStatus Node", Treatment::kNoEffect, nullptr, "only a cluster has a use for it; remove it"},

    {"apps/v1", "ReplicaSet", Treatment::kBadKind, nullptr, kDeploymentAdvice},
    {"v1", "ReplicationController", Treatment::kBadKind, nullptr, kDeploymentAdvice},
    {"policy/v1beta1", "PodSecurityPolicy", Treatment::kBadKind, nullptr, "was removed in Kubernetes 1.25; remove it"},
};

bool ListsWord(std::string_view words, std::string_view word) { return std::ranges::count(Words(words), word) > 0; }

std::string_view GroupOf(std::string_view api_version) {
  const size_t slash = api_version.find('/');
  return api_version.substr(0, slash == std::string_view::npos ? 0 : slash);
}

const KindRow* FindKindRow(std::string_view kind) {
  const auto* row = std::ranges::find_if(kKindRows, [&](const KindRow& one) { return ListsWord(one.kinds, kind); });
  return row == std::end(kKindRows) ? nullptr : row;
}

// An extension's group has a dot, and can hold any kind.
bool IsBuiltInGroup(std::string_view group) {
  return group.find('.') == std::string_view::npos ||
         std::ranges::any_of(kKindRows, [&](const KindRow& row) { return GroupOf(row.versions) == group; });
}

KindVerdict JudgeUnlisted(std::string_view group, std::string_view kind) {
  if (IsBuiltInGroup(group)) {
    std::vector<std::string_view> kinds;
    for (const KindRow& row : kKindRows) std::ranges::copy(Words(row.kinds), std::back_inserter(kinds));
    const std::string guess = DidYouMean(kind, kinds);
    if (!guess.empty() || group.find('.') == std::string_view::npos) {
      return {Treatment::kBadKind, {}, "unknown kind " + Quoted(kind) + (guess.empty() ? "" : "; " + guess)};
    }
  }
  if (!Matches(Syntax::kDnsLabel, Lower(kind))) {
    return {
        Treatment::kBadKind, {}, "must be a name in ASCII letters and digits, such as Deployment, got " + Quoted(kind)};
  }
  std::string_view advice =
      "it needs a cluster's API server and controllers; write what they would make of it, or remove it";
  if (group == "gateway.networking.k8s.io" || kind.starts_with("IngressRoute") || kind == "Route")
    advice = kIngressAdvice;
  if (kind.ends_with("Autoscaler") || kind == "ScaledObject") advice = kScalingAdvice;
  if (kind.ends_with("NetworkPolicy")) advice = kPolicyAdvice;
  if (group == "monitoring.coreos.com") advice = "put it in Prometheus' own configuration";
  return {Treatment::kNoEffect, {}, std::string(advice)};
}

}  // namespace

KindVerdict JudgeKind(std::string_view api_version, std::string_view kind) {
  const std::string_view group = GroupOf(api_version);
  const bool list_of_kind = kind.ends_with("List") && kind != "List";
  const KindRow* row = FindKindRow(kind.substr(0, kind.size() - (list_of_kind ? 4 : 0)));
  if (row == nullptr || !IsBuiltInGroup(group)) return JudgeUnlisted(group, kind);
  if (row->treatment != Treatment::kBadKind && !ListsWord(row->versions, api_version)) {
    return {Treatment::kBadVersion,
            {},
            fmt::format("must be {} for this kind, got {}", Words(row->versions).front(), Quoted(api_version))};
  }
  if (list_of_kind) return {Treatment::kList};
  return {row->treatment, row->fields != nullptr ? *row->fields : schema::Fields(), std::string(row->advice)};
}

}  // namespace podloop
