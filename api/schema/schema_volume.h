#pragma once

#include "api/schema/schema_common.h"

namespace podloop::schema {

inline constexpr Field kFileMode = Int32("mode").KeepsZero().Within(0, 0777);
inline constexpr Field kDefaultMode = Int32("defaultMode").KeepsZero().Within(0, 0777).Default("420");
inline constexpr Field kOptional = Bool("optional").KeepsZero();
inline constexpr Field kFilePath = Str("path", kVolumeFile).Required();
inline constexpr Field kKeyToPath[] = {Str("key").Required(), kFilePath, kFileMode};
inline constexpr Field kItems = Object("items", kKeyToPath).List();

inline constexpr Field kHostPathSource[] = {
    Str("path", kHostPath).Required(),
    Str("type").OneOf("DirectoryOrCreate Directory FileOrCreate File Socket CharDevice BlockDevice").Default(""),
};
inline constexpr Field kEmptyDir[] = {Str("medium"), Amount("sizeLimit")};
inline constexpr Field kSecretSource[] = {Str("secretName").Required(), kItems, kDefaultMode, kOptional};
inline constexpr Field kConfigMapSource[] = {Str("name").Required(), kItems, kDefaultMode, kOptional};
inline constexpr Field kDownwardFile[] = {
    kFilePath,
    Object("fieldRef", kFieldSelector),
    Object("resourceFieldRef", kResourceSelector),
    kFileMode,
};
inline constexpr Field kDownwardApi[] = {Object("items", kDownwardFile).List(), kDefaultMode};

inline constexpr Field kDataProjection[] = {Str("name").Required(), kItems, kOptional};
inline constexpr Field kDownwardProjection[] = {Object("items", kDownwardFile).List()};
inline constexpr Field kTokenProjection[] = {
    Str("audience"),
    Int64("expirationSeconds").KeepsZero().Within(600, int64_t{1} << 32).Default("3600"),
    kFilePath,
};
inline constexpr Field kTrustBundle[] = {
    Str("name"), Str("signerName"), Object("labelSelector", kLabelSelector), kOptional, Str("path"),
};
inline constexpr Field kPodCertificate[] = {
    Str("signerName"),
    Str("keyType"),
    Int32("maxExpirationSeconds"),
    Str("credentialBundlePath"),
    Str("keyPath"),
    Str("certificateChainPath"),
    Str("userAnnotations").Map(),
};
inline constexpr Field kProjection[] = {
    Object("secret", kDataProjection),
    Object("downwardAPI", kDownwardProjection),
    Object("configMap", kDataProjection),
    Object("serviceAccountToken", kTokenProjection).ClusterOnly(),
    Object("clusterTrustBundle", kTrustBundle).ClusterOnly(),
    Object("podCertificate", kPodCertificate).ClusterOnly(),
};
inline constexpr Field kProjected[] = {Object("sources", kProjection).List(), kDefaultMode};

inline constexpr Field kReadOnly = Bool("readOnly");
inline constexpr Field kClaimSource[] = {Str("claimName").Required(), kReadOnly};
inline constexpr Field kDataSourceRef[] = {
    Str("apiGroup", kDnsSubdomain),
    Str("kind").Required(),
    Str("name").Required(),
    Str("namespace"),
};
inline constexpr Field kClaimResources[] = {Amount("limits").Map(), Amount("requests").Map().Required()};
inline constexpr Field kClaimSpec[] = {
    Str("accessModes").List().Required().OneOf("ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod"),
    Object("selector", kLabelSelector),
    Object("resources", kClaimResources).Required(),
    Str("volumeName"),
    Str("storageClassName", kDnsSubdomain),
    Str("volumeMode").KeepsZero().OneOf("Filesystem Block").Default("Filesystem"),
    Object("dataSource", Fields(kDataSourceRef).first(3)),
    Object("dataSourceRef", kDataSourceRef),
    Str("volumeAttributesClassName", kDnsSubdomain),
};
inline constexpr Field kClaimTemplate[] = {Object("metadata", kMetadata), Object("spec", kClaimSpec).Required()};
inline constexpr Field kEphemeralSource[] = {Object("volumeClaimTemplate", kClaimTemplate).Required().Carried()};

// podloop runs few of the kinds below, but a manifest with one is still checked.
inline constexpr Field kFsType = Str("fsType");
inline constexpr Field kPartition = Int32("partition").Within(0, 255);
inline constexpr Field kSecretRef = Object("secretRef", kLocalReference);
inline constexpr Field kGceDisk[] = {Str("pdName").Required(), kFsType, kPartition, kReadOnly};
inline constexpr Field kAwsDisk[] = {Str("volumeID").Required(), kFsType, kPartition, kReadOnly};
inline constexpr Field kGitRepo[] = {Str("repository").Required(), Str("revision"), Str("directory", kRelativePath)};
inline constexpr Field kNfs[] = {Str("server").Required(), Str("path", kAbsolutePath).Required(), kReadOnly};
inline constexpr Field kIscsi[] = {
    Str("targetPortal").Required(),
    Str("iqn").Required(),
    Int32("lun").Within(0, 255).Default("0"),
    Str("iscsiInterface").Default("default"),
    kFsType,
    kReadOnly,
    Str("portals").List(),
    Bool("chapAuthDiscovery"),
    Bool("chapAuthSession"),
    kSecretRef,
    Str("initiatorName"),
};
inline constexpr Field kGlusterfs[] = {Str("endpoints").Required(), Str("path").Required(), kReadOnly};
inline constexpr Field kMonitors = Str("monitors").List().Required();
inline constexpr Field kRbd[] = {
    kMonitors,
    Str("image").Required(),
    kFsType,
    Str("pool").Default("rbd"),
    Str("user").Default("admin"),
    Str("keyring").Default("/etc/ceph/keyring"),
    kSecretRef,
    kReadOnly,
};
inline constexpr Field kFlexVolume[] = {Str("driver").Required(), kFsType, kSecretRef, kReadOnly, Str("options").Map()};
inline constexpr Field kCinder[] = {Str("volumeID").Required(), kFsType, kReadOnly,
                                    Object("secretRef", kNamedReference)};
inline constexpr Field kCephfs[] = {kMonitors, Str("path"), Str("user"), Str("secretFile"), kSecretRef, kReadOnly};
inline constexpr Field kFlocker[] = {Str("datasetName"), Str("datasetUUID")};
inline constexpr Field kFibreChannel[] = {
    Str("targetWWNs").List(), Int32("lun").KeepsZero().Within(0, 255), kFsType, kReadOnly, Str("wwids").List(),
};
inline constexpr Field kAzureFile[] = {Str("secretName").Required(), Str("shareName").Required(), kReadOnly};
inline constexpr Field kVsphere[] = {
    Str("volumePath").Required(),
    kFsType,
    Str("storagePolicyName"),
    Str("storagePolicyID"),
};
inline constexpr Field kQuobyte[] = {
    Str("registry").Required(), Str("volume").Required(), kReadOnly, Str("user"), Str("group"), Str("tenant"),
};
inline constexpr Field kAzureDisk[] = {
    Str("diskName").Required(),
    Str("diskURI").Required(),
    Str("cachingMode").KeepsZero().OneOf("None ReadOnly ReadWrite").Default("ReadWrite"),
    kFsType.KeepsZero().Default("ext4"),
    kReadOnly.KeepsZero().Default("false"),
    Str("kind").KeepsZero().OneOf("Shared Dedicated Managed").Default("Shared"),
};
inline constexpr Field kPhotonDisk[] = {Str("pdID").Required(), kFsType};
inline constexpr Field kPortworx[] = {Str("volumeID").Required(), kFsType, kReadOnly};
inline constexpr Field kScaleIo[] = {
    Str("gateway").Required(),
    Str("system").Required(),
    kSecretRef,
    Bool("sslEnabled"),
    Str("protectionDomain"),
    Str("storagePool"),
    Str("storageMode").Default("ThinProvisioned"),
    Str("volumeName").Required(),
    kFsType.Default("xfs"),
    kReadOnly,
};
inline constexpr Field kStorageOs[] = {
    Str("volumeName", kDnsLabel).Required(), Str("volumeNamespace", kDnsLabel), kFsType, kReadOnly,
    Object("secretRef", kNamedReference),
};
inline constexpr Field kCsiSecret[] = {Str("name", kDnsSubdomain).Required()};
inline constexpr Field kCsi[] = {
    Str("driver").Required(),
    kReadOnly.KeepsZero(),
    kFsType,
    Str("volumeAttributes").Map(),
    Object("nodePublishSecretRef", kCsiSecret),
};
inline constexpr Field kImageSource[] = {Str("reference").Required(),
                                         Str("pullPolicy").OneOf("Always IfNotPresent Never")};

inline constexpr Field kVolume[] = {
    Str("name", kDnsLabel).Required(),
    Object("hostPath", kHostPathSource),
    Object("emptyDir", kEmptyDir),
    Object("secret", kSecretSource),
    Object("configMap", kConfigMapSource),
    Object("downwardAPI", kDownwardApi),
    Object("projected", kProjected),
    Object("nfs", kNfs),
    Object("persistentVolumeClaim", kClaimSource).NotInManifests(),
    Object("ephemeral", kEphemeralSource).NotInManifests(),
    Object("csi", kCsi).ClusterOnly(),
    Object("awsElasticBlockStore", kAwsDisk).Refused(),
    Object("azureDisk", kAzureDisk).Refused(),
    Object("azureFile", kAzureFile).Refused(),
    Object("cephfs", kCephfs).Refused(),
    Object("cinder", kCinder).Refused(),
    Object("fc", kFibreChannel).Refused(),
    Object("flexVolume", kFlexVolume).Refused(),
    Object("flocker", kFlocker).Refused(),
    Object("gcePersistentDisk", kGceDisk).Refused(),
    Object("gitRepo", kGitRepo).Refused(),
    Object("glusterfs", kGlusterfs).Refused(),
    Object("image", kImageSource),
    Object("iscsi", kIscsi).Refused(),
    Object("photonPersistentDisk", kPhotonDisk).Refused(),
    Object("portworxVolume", kPortworx).Refused(),
    Object("quobyte", kQuobyte).Refused(),
    Object("rbd", kRbd).Refused(),
    Object("scaleIO", kScaleIo).Refused(),
    Object("storageos", kStorageOs).Refused(),
    Object("vsphereVolume", kVsphere).Refused(),
};

}  // namespace podloop::schema
