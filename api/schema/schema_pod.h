#pragma once

#include "api/schema/schema_container.h"
#include "api/schema/schema_volume.h"

namespace podloop::schema {

inline constexpr Field kNodeRequirement[] = {
    Str("key", kQualifiedName).Required(),
    Str("operator").Required().OneOf("In NotIn Exists DoesNotExist Gt Lt"),
    Str("values").List(),
};
inline constexpr Field kNodeFieldRequirement[] = {
    Str("key").Required().OneOf("metadata.name"),
    Str("operator").Required().OneOf("In NotIn"),
    Str("values", kDnsSubdomain).List(),
};
inline constexpr Field kNodeTerm[] = {
    Object("matchExpressions", kNodeRequirement).List(),
    Object("matchFields", kNodeFieldRequirement).List(),
};
inline constexpr Field kWeight = Int32("weight").Required().Within(1, 100);
inline constexpr Field kNodeSelector[] = {Object("nodeSelectorTerms", kNodeTerm).List().Required()};
inline constexpr Field kNodePreference[] = {kWeight, Object("preference", kNodeTerm)};
inline constexpr Field kNodeAffinity[] = {
    Object("requiredDuringSchedulingIgnoredDuringExecution", kNodeSelector),
    Object("preferredDuringSchedulingIgnoredDuringExecution", kNodePreference).List().Carried(),
};
inline constexpr Field kPodTerm[] = {
    Object("labelSelector", kLabelSelector),       Str("namespaces", kDnsLabel).List(),
    Str("topologyKey", kQualifiedName).Required(), Object("namespaceSelector", kLabelSelector),
    Str("matchLabelKeys", kQualifiedName).List(),  Str("mismatchLabelKeys", kQualifiedName).List(),
};
inline constexpr Field kPodPreference[] = {kWeight, Object("podAffinityTerm", kPodTerm).Required()};
inline constexpr Field kPodAffinity[] = {
    Object("requiredDuringSchedulingIgnoredDuringExecution", kPodTerm).List(),
    Object("preferredDuringSchedulingIgnoredDuringExecution", kPodPreference).List(),
};
inline constexpr Field kAffinity[] = {
    Object("nodeAffinity", kNodeAffinity),
    Object("podAffinity", kPodAffinity).Carried(),
    Object("podAntiAffinity", kPodAffinity).Carried(),
};
inline constexpr Field kToleration[] = {
    Str("key", kQualifiedName),
    Str("operator").OneOf("Equal Exists"),
    Str("value", kLabelValue),
    Str("effect").OneOf("NoSchedule PreferNoSchedule NoExecute"),
    Int64("tolerationSeconds").KeepsZero().Carried(),
};
inline constexpr Field kSpreadConstraint[] = {
    Int32("maxSkew").Required().AtLeast(1),
    Str("topologyKey").Required(),
    Str("whenUnsatisfiable").Required().OneOf("DoNotSchedule ScheduleAnyway"),
    Object("labelSelector", kLabelSelector),
    Int32("minDomains").KeepsZero().AtLeast(1),
    Str("nodeAffinityPolicy").KeepsZero().OneOf("Honor Ignore"),
    Str("nodeTaintsPolicy").KeepsZero().OneOf("Honor Ignore"),
    Str("matchLabelKeys", kQualifiedName).List(),
};

inline constexpr Field kSysctlSetting[] = {Str("name", kSysctl).Required(), Str("value")};
inline constexpr Field kPodSecurity[] = {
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

inline constexpr Field kHostAlias[] = {Str("ip", kIpAddress).Required(), Str("hostnames", kDnsSubdomain).List()};
inline constexpr Field kDnsOption[] = {Str("name").Required(), Str("value").KeepsZero()};
inline constexpr Field kDnsConfig[] = {
    Str("nameservers", kIpAddress).List(),
    Str("searches", kSearchDomain).List(),
    Object("options", kDnsOption).List(),
};
inline constexpr Field kReadinessGate[] = {Str("conditionType", kQualifiedName).Required()};
inline constexpr Field kOs[] = {Str("name").Required().OneOf("linux windows")};
inline constexpr Field kSchedulingGate[] = {Str("name", kQualifiedName).Required()};
inline constexpr Field kPodClaim[] = {
    Str("name", kDnsLabel).Required(),
    Str("resourceClaimName", kDnsSubdomain).KeepsZero(),
    Str("resourceClaimTemplateName", kDnsSubdomain).KeepsZero(),
};

inline constexpr Field kPodSpecFields[] = {
    Object("volumes", kVolume).List(),
    Object("initContainers", kContainer).List(),
    Object("containers", kContainer).List().Required(),
    Object("ephemeralContainers", kEphemeralContainer).List().ClusterOnly(),
    Str("restartPolicy").OneOf("Always OnFailure Never").Default("Always"),
    Int64("terminationGracePeriodSeconds").KeepsZero().Default("30"),
    Int64("activeDeadlineSeconds").KeepsZero().Within(1, INT32_MAX),
    Str("dnsPolicy").OneOf("ClusterFirst ClusterFirstWithHostNet Default None").Default("ClusterFirst"),
    Str("nodeSelector", kLabelValue).Map(kQualifiedName),
    Str("serviceAccountName", kDnsSubdomain).NotInManifests(),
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

}  // namespace podloop::schema
