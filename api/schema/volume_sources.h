#pragma once

// The volume sources that a pod and a PersistentVolume have in common.

#include "api/references.h"

namespace podloop {

TrustBundleProjection ReadTrustBundle(JsonView source);
CertificateProjection ReadPodCertificate(JsonView source);
CsiVolume ReadCsiVolume(JsonView csi);
NfsVolume ReadNfsVolume(JsonView nfs);
// Null for a hostPath.
std::shared_ptr<const PersistentVolume> ReadPersistentVolume(JsonView object);

}  // namespace podloop
