#include "api/schema/schema.h"

#include <algorithm>

#include "api/schema/schema_container.h"
#include "api/schema/schema_volume.h"

namespace podloop::schema {
namespace {

constexpr Field kNodeRequirement[] = {
    Str("key", kQualifiedName).Required(),
    Str("operator").Required().OneOf("In NotIn Exists DoesNotExist Gt Lt"),
    Str("values").List(),
};
constexpr Field kNodeFieldRequirement[] = {
    Str("key").Required().OneOf("metadata.name"),
    Str("operator").Required().OneOf("In NotIn"),
    Str("values", kDnsSubdomain).List(),
};
constexpr Field kNodeTerm[] = {
    Object("matchExpressions", kNodeRequirement).List(),
    Object("matchFields", kNodeFieldRequirement).List(),
};
constexpr Field kWeight = Int32("weight").Required().Within(1, 100);
constexpr Field kNodeSelector[] = {Object("nodeSelectorTerms", kNodeTerm).List().Required()};
constexpr Field kNodePreference[] = {kWeight, Object("preference", kNodeTerm)};
constexpr Field kNodeAffinity[] = {
    Object("requiredDuringSchedulingIgnoredDuringExecution", kNodeSelector),
    Object("preferredDuringSchedulingIgnoredDuringExecution", kNodePreference).List().Carried(),
};
constexpr Field kPodTerm[] = {
    Object("labelSelector", kLabelSelector),       Str("namespaces", kDnsLabel).List(),
    Str("topologyKey", kQualifiedName).Required(), Object("namespaceSelector", kLabelSelector),
    Str("matchLabelKeys", kQualifiedName).List(),  Str("mismatchLabelKeys", kQualifiedName).List(),
};
constexpr Field kPodPreference[] = {kWeight, Object("podAffinityTerm", kPodTerm).Required()};
constexpr Field kPodAffinity[] = {
    Object("requiredDuringSchedulingIgnoredDuringExecution", kPodTerm).List(),
    Object("preferredDuringSchedulingIgnoredDuringExecution", kPodPreference).List(),
};
constexpr Field kAffinity[] = {
    Object("nodeAffinity", kNodeAffinity),
    Object("podAffinity", kPodAffinity).Carried(),
    Object("podAntiAffinity", kPodAffinity).Carried(),
};
constexpr Field kToleration[] = {
    Str("key", kQualifiedName),
    Str("operator").OneOf("Equal Exists"),
    Str("value", kLabelValue),
    Str("effect").OneOf("NoSchedule PreferNoSchedule NoExecute"),
    Int64("tolerationSeconds").KeepsZero().Carried(),
};
constexpr Field kSpreadConstraint[] = {
    Int32("maxSkew").Required().AtLeast(1),
    Str("topologyKey").Required(),
    Str("whenUnsatisfiable").Required().OneOf("DoNotSchedule ScheduleAnyway"),
    Object("labelSelector", kLabelSelector),
    Int32("minDomains").KeepsZero().AtLeast(1),
    Str("nodeAffinityPolicy").KeepsZero().OneOf("Honor Ignore"),
    Str("nodeTaintsPolicy").KeepsZero().OneOf("Honor Ignore"),
    Str("matchLabelKeys", kQualifiedName).List(),
};

constexpr Field kSysctlSetting[] = {Str("name", kSysctl).Required(), Str("value")};
constexpr Field kPodSecurity[] = {
    Object("seLinuxOptions", kSeLinux),
    Object("windowsOptions", kWindowsOptions).Carried(),
    UnixId("runAsUser"),
    UnixId("runAsGroup"),
    Bool("runAsNonRoot").KeepsZero(),
    UnixId("supplementalGroups").List(),
    Str("supplementalGroupsPolicy").KeepsZero().OneOf("Merge Strict"),
    UnixId("fsGroup"),
    Object("sysctls", kSysctlSetting).List(),
    Str("fsGroupChangePolicy").KeepsZero().OneOf("Always OnRootMismatch"),
    Object("seccompProfile", kSeccomp),
    Object("appArmorProfile", kAppArmor),
    Str("seLinuxChangePolicy").KeepsZero().OneOf("Recursive").Carried(),
};

constexpr Field kHostAlias[] = {Str("ip", kIpAddress).Required(), Str("hostnames", kDnsSubdomain).List()};
constexpr Field kDnsOption[] = {Str("name").Required(), Str("value").KeepsZero()};
constexpr Field kDnsConfig[] = {
    Str("nameservers", kIpAddress).List(),
    Str("searches", kSearchDomain).List(),
    Object("options", kDnsOption).List(),
};
constexpr Field kReadinessGate[] = {Str("conditionType", kQualifiedName).Required()};
constexpr Field kOs[] = {Str("name").Required().OneOf("linux windows")};
constexpr Field kSchedulingGate[] = {Str("name", kQualifiedName).Required()};
constexpr Field kPodClaim[] = {
    Str("name", kDnsLabel).Required(),
    Str("resourceClaimName", kDnsSubdomain).KeepsZero(),
    Str("resourceClaimTemplateName", kDnsSubdomain).KeepsZero(),
};

constexpr Field kPodSpecFields[] = {
    Object("volumes", kVolume).List(),
    Object("initContainers", kContainer).List(),
    Object("containers", kContainer).List().Required(),
    Object("ephemeralContainers", kEphemeralContainer).List().ClusterOnly(),
    Str("restartPolicy").OneOf("Always OnFailure Never").Default("Always"),
    Int64("terminationGracePeriodSeconds").KeepsZero().Default("30"),
    Int64("activeDeadlineSeconds").KeepsZero().Within(1, INT32_MAX),
    Str("dnsPolicy").OneOf("ClusterFirst ClusterFirstWithHostNet Default None").Default("ClusterFirst"),
    Str("nodeSelector", kLabelValue).Map(kQualifiedName),
    Str("serviceAccountName", kDnsSubdomain).ClusterOnly(),
    Str("serviceAccount").Carried(),
    Bool("automountServiceAccountToken").KeepsZero().Carried(),
    Str("nodeName", kDnsSubdomain),
    Bool("hostNetwork"),
    Bool("hostPID"),
    Bool("hostIPC"),
    Bool("shareProcessNamespace").KeepsZero(),
    Object("securityContext", kPodSecurity).Default(""),
    Object("imagePullSecrets", kLocalReference).List(),
    Str("hostname", kDnsLabel),
    Str("subdomain", kDnsLabel),
    Object("affinity", kAffinity),
    Str("schedulerName").Default("default-scheduler").Carried(),
    Object("tolerations", kToleration).List(),
    Object("hostAliases", kHostAlias).List(),
    Str("priorityClassName", kDnsSubdomain),
    Int32("priority").KeepsZero(),
    Object("dnsConfig", kDnsConfig),
    Object("readinessGates", kReadinessGate).List(),
    Str("runtimeClassName", kDnsSubdomain).KeepsZero().ClusterOnly(),
    Bool("enableServiceLinks").KeepsZero().Default("true"),
    Str("preemptionPolicy").KeepsZero().OneOf("PreemptLowerPriority Never").Carried(),
    Amount("overhead").Map(kQualifiedName),
    Object("topologySpreadConstraints", kSpreadConstraint).List().Carried(),
    Bool("setHostnameAsFQDN").KeepsZero(),
    Object("os", kOs),
    Bool("hostUsers").KeepsZero(),
    Object("schedulingGates", kSchedulingGate).List().Refused(),
    Object("resourceClaims", kPodClaim).List().ClusterOnly(),
    Object("resources", kResources),
    Str("hostnameOverride", kDnsSubdomain),
};

constexpr Field kApiVersion = Str("apiVersion").Default("v1");
constexpr Field kObjectMetadata = Object("metadata", kMetadata).Default("");
constexpr Field kPodFields[] = {
    kApiVersion,       Str("kind").Default("Pod"), kObjectMetadata, Object("spec", kPodSpecFields).Required(),
    Ignored("status"),
};
constexpr Field kConfigMapFields[] = {
    kApiVersion,
    Str("kind").Default("ConfigMap"),
    kObjectMetadata,
    Bool("immutable").KeepsZero(),
    Str("data").Map(kDataKey).Sensitive(),
    Field{"binaryData", Shape::kBytes}.Map(kDataKey).Sensitive(),
};
constexpr Field kSecretFields[] = {
    kApiVersion,
    Str("kind").Default("Secret"),
    kObjectMetadata,
    Bool("immutable").KeepsZero(),
    Field{"data", Shape::kBytes}.Map(kDataKey).Sensitive(),
    Str("stringData").Map(kDataKey).Sensitive(),
    Str("type").Default("Opaque"),
};
constexpr Field kListFields[] = {kApiVersion, Str("kind"), Ignored("metadata"), Ignored("items")};

}  // namespace

constinit const Fields kPod = kPodFields;
constinit const Fields kPodSpec = kPodSpecFields;
constinit const Fields kConfigMap = kConfigMapFields;
constinit const Fields kSecret = kSecretFields;
constinit const Fields kList = kListFields;

const Field* Find(Fields fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

}  // namespace podloop::schema
