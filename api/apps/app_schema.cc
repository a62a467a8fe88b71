#include "api/apps/app_schema.h"

#include "api/schema/schema_pod.h"

namespace podloop::schema {
namespace {

constexpr Field Count(std::string_view name) { return Int32(name).KeepsZero().AtLeast(0); }
constexpr Field CountOrPercent(std::string_view name) { return Field{name, Shape::kIntOrPercent}.AtLeast(0); }

template <const auto& kSpec>
constexpr Field kWithSpec[] = {
    Str("apiVersion"), Str("kind"), Object("metadata", kMetadata).Default(""), Object("spec", kSpec).Required(),
    Ignored("status"),
};

// Only a template's labels and annotations are checked or used.
constexpr Field kTemplateMetadata[] = {
    Str("labels", kLabelValue).Map(kQualifiedName),
    Str("annotations").Map(kAnnotationKey),
    Ignored("name"),
    Ignored("generateName"),
    Ignored("namespace"),
    Ignored("uid"),
    Ignored("ownerReferences"),
    Ignored("finalizers"),
    Ignored("selfLink"),
    Ignored("resourceVersion"),
    Ignored("generation"),
    Ignored("creationTimestamp"),
    Ignored("deletionTimestamp"),
    Ignored("deletionGracePeriodSeconds"),
    Ignored("managedFields"),
};
constexpr Field kPodTemplate[] = {Object("metadata", kTemplateMetadata), Object("spec", kPodSpecFields).Required()};
constexpr Field kTemplate = Object("template", kPodTemplate).Required();
constexpr Field kSelector = Object("selector", kLabelSelector);
constexpr Field kReplicas = Count("replicas").Default("1");
constexpr Field kMinReady = Int32("minReadySeconds").AtLeast(0);
constexpr Field kHistoryLimit = Count("revisionHistoryLimit").Default("10");

constexpr Field kSurgingUpdate[] = {CountOrPercent("maxUnavailable"), CountOrPercent("maxSurge")};
constexpr Field kDeploymentStrategy[] = {Str("type").OneOf("Recreate RollingUpdate"),
                                         Object("rollingUpdate", kSurgingUpdate)};
constexpr Field kDeploymentSpec[] = {
    kReplicas, kSelector.Required(), kTemplate,      Object("strategy", kDeploymentStrategy),
    kMinReady, kHistoryLimit,        Bool("paused"), Count("progressDeadlineSeconds").Default("600"),
};

constexpr Field kUpdateType = Str("type").OneOf("RollingUpdate OnDelete");
constexpr Field kDaemonStrategy[] = {kUpdateType, Object("rollingUpdate", kSurgingUpdate)};
constexpr Field kDaemonSetSpec[] = {
    kSelector.Required(), kTemplate, Object("updateStrategy", kDaemonStrategy), kMinReady, kHistoryLimit,
};

constexpr Field kOrderedUpdate[] = {Count("partition"), CountOrPercent("maxUnavailable")};
constexpr Field kStatefulStrategy[] = {kUpdateType, Object("rollingUpdate", kOrderedUpdate)};
constexpr Field kRetention[] = {Str("whenDeleted").OneOf("Retain Delete"), Str("whenScaled").OneOf("Retain Delete")};
constexpr Field kOrdinals[] = {Int32("start").Within(0, 1'000'000'000)};
constexpr Field kStatefulSetSpec[] = {
    kReplicas,
    kSelector.Required(),
    kTemplate,
    Object("volumeClaimTemplates", kWithSpec<kClaimSpec>).List(),
    Str("serviceName", kDnsLabel),
    Str("podManagementPolicy").OneOf("OrderedReady Parallel").Default("OrderedReady"),
    Object("updateStrategy", kStatefulStrategy),
    Int32("revisionHistoryLimit").KeepsZero().Default("10"),
    kMinReady,
    Object("persistentVolumeClaimRetentionPolicy", kRetention),
    Object("ordinals", kOrdinals),
};

constexpr Field kOnExitCodes[] = {
    Str("containerName").KeepsZero(),
    Str("operator").Required().OneOf("In NotIn"),
    Int32("values").List().Required(),
};
constexpr Field kOnCondition[] = {Str("type", kQualifiedName).Required(),
                                  Str("status").OneOf("True False Unknown").Default("True")};
constexpr Field kFailureRule[] = {
    Str("action").Required().OneOf("Count FailIndex FailJob Ignore"),
    Object("onExitCodes", kOnExitCodes),
    Object("onPodConditions", kOnCondition).List(),
};
constexpr Field kFailurePolicy[] = {Object("rules", kFailureRule).List()};
constexpr Field kSuccessRule[] = {Str("succeededIndexes"), Count("succeededCount")};
constexpr Field kSuccessPolicy[] = {Object("rules", kSuccessRule).List()};
constexpr Field kJobSpec[] = {
    Count("parallelism"),
    Count("completions"),
    Int64("activeDeadlineSeconds").KeepsZero().AtLeast(0),
    Object("podFailurePolicy", kFailurePolicy),
    Object("successPolicy", kSuccessPolicy),
    Count("backoffLimit").Default("6"),
    Count("backoffLimitPerIndex"),
    Count("maxFailedIndexes"),
    kSelector,
    Bool("manualSelector"),
    kTemplate,
    Count("ttlSecondsAfterFinished"),
    Str("completionMode").KeepsZero().OneOf("NonIndexed Indexed").Default("NonIndexed"),
    Bool("suspend"),
    Str("podReplacementPolicy").KeepsZero().OneOf("TerminatingOrFailed Failed"),
    Str("managedBy").KeepsZero(),
};

constexpr Field kJobTemplate[] = {Object("metadata", kTemplateMetadata), Object("spec", kJobSpec).Required()};
constexpr Field kCronJobSpec[] = {
    Str("schedule").Required(),
    Str("timeZone").KeepsZero(),
    Int64("startingDeadlineSeconds").KeepsZero().AtLeast(0),
    Str("concurrencyPolicy").OneOf("Allow Forbid Replace").Default("Allow"),
    Bool("suspend"),
    Object("jobTemplate", kJobTemplate).Required(),
    Count("successfulJobsHistoryLimit").Default("3"),
    Count("failedJobsHistoryLimit").Default("1"),
};

constexpr Field kServicePort[] = {
    Str("name", kDnsLabel),
    Str("protocol").OneOf("TCP UDP SCTP").Default("TCP"),
    Str("appProtocol", kQualifiedName).KeepsZero(),
    Int32("port").Required().Within(1, 65535),
    Field{"targetPort", Shape::kPort}.Within(1, 65535),
    Int32("nodePort").Within(30000, 32767),
};
constexpr Field kClientAffinity[] = {Int32("timeoutSeconds").KeepsZero().Within(1, 86400)};
constexpr Field kAffinityConfig[] = {Object("clientIP", kClientAffinity)};
constexpr Field kServiceSpec[] = {
    Object("ports", kServicePort).List(),
    Str("selector", kLabelValue).Map(kQualifiedName),
    Str("clusterIP"),
    Str("clusterIPs").List(),
    Str("type").OneOf("ClusterIP NodePort LoadBalancer ExternalName").Default("ClusterIP"),
    Str("externalIPs", kIpAddress).List(),
    Str("sessionAffinity").OneOf("ClientIP None").Default("None"),
    Str("loadBalancerIP"),
    Str("loadBalancerSourceRanges").List(),
    Str("externalName", kSearchDomain),
    Str("externalTrafficPolicy").OneOf("Cluster Local"),
    Int32("healthCheckNodePort").Within(30000, 32767),
    Bool("publishNotReadyAddresses"),
    Object("sessionAffinityConfig", kAffinityConfig),
    Str("ipFamilies").List().OneOf("IPv4 IPv6"),
    Str("ipFamilyPolicy").KeepsZero().OneOf("SingleStack PreferDualStack RequireDualStack"),
    Bool("allocateLoadBalancerNodePorts").KeepsZero(),
    Str("loadBalancerClass", kQualifiedName).KeepsZero(),
    Str("internalTrafficPolicy").KeepsZero().OneOf("Cluster Local"),
    Str("trafficDistribution").KeepsZero().OneOf("PreferClose PreferSameZone PreferSameNode"),
};

constexpr Field kClaimRef[] = {
    Str("namespace"),           Str("name"),          Ignored("apiVersion"), Ignored("kind"), Ignored("uid"),
    Ignored("resourceVersion"), Ignored("fieldPath"),
};
constexpr Field kLocalSource[] = {Str("path", kHostPath).Required(), Ignored("fsType")};
constexpr Field kPersistentVolumeSpec[] = {
    Object("hostPath", kHostPathSource),
    Object("local", kLocalSource),
    Object("nfs", kNfs),
    Object("claimRef", kClaimRef),
    Str("storageClassName"),
    Str("volumeMode").OneOf("Filesystem Block"),
    Str("mountOptions").List(),
    Ignored("accessModes"),
    Ignored("capacity"),
    Ignored("nodeAffinity"),
    Ignored("persistentVolumeReclaimPolicy"),
    Ignored("volumeAttributesClassName"),
    Ignored("awsElasticBlockStore"),
    Ignored("azureDisk"),
    Ignored("azureFile"),
    Ignored("cephfs"),
    Ignored("cinder"),
    Ignored("csi"),
    Ignored("fc"),
    Ignored("flexVolume"),
    Ignored("flocker"),
    Ignored("gcePersistentDisk"),
    Ignored("glusterfs"),
    Ignored("iscsi"),
    Ignored("photonPersistentDisk"),
    Ignored("portworxVolume"),
    Ignored("quobyte"),
    Ignored("rbd"),
    Ignored("scaleIO"),
    Ignored("storageos"),
    Ignored("vsphereVolume"),
};

constexpr Field kServiceAccountFields[] = {
    Str("apiVersion"),
    Str("kind"),
    Object("metadata", kMetadata).Default(""),
    Ignored("secrets"),
    Object("imagePullSecrets", kLocalReference).List(),
    Bool("automountServiceAccountToken"),
};
constexpr Field kPriorityClassFields[] = {
    Str("apiVersion"),
    Str("kind"),
    Object("metadata", kMetadata).Default(""),
    Int32("value").KeepsZero().Within(INT32_MIN, 1'000'000'000).Default("0"),
    Bool("globalDefault"),
    Ignored("description"),
    Str("preemptionPolicy").OneOf("PreemptLowerPriority Never"),
};

}  // namespace

constinit const Fields kDeployment = kWithSpec<kDeploymentSpec>;
constinit const Fields kStatefulSet = kWithSpec<kStatefulSetSpec>;
constinit const Fields kDaemonSet = kWithSpec<kDaemonSetSpec>;
constinit const Fields kJob = kWithSpec<kJobSpec>;
constinit const Fields kCronJob = kWithSpec<kCronJobSpec>;
constinit const Fields kService = kWithSpec<kServiceSpec>;
constinit const Fields kClaim = kWithSpec<kClaimSpec>;
constinit const Fields kPersistentVolume = kWithSpec<kPersistentVolumeSpec>;
constinit const Fields kServiceAccount = kServiceAccountFields;
constinit const Fields kPriorityClass = kPriorityClassFields;

}  // namespace podloop::schema
