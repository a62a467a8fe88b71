#pragma once

// The seam for volumes that something must mount: CSI, NFS and block devices.

#include "api/references.h"

namespace podloop {

struct VolumeRequest {
  PodPtr pod;
  const Volume* volume = nullptr;  // One of the pod's.
  BoundVolume claim;               // Empty unless the volume is a claim.
};

// A driver touches only its own folders, keeps its records there, and never removes a volume's data. Either task may be
// cancelled at any point, so work that must run to its end, or must not overlap, belongs to the driver itself.
class VolumeDriver {
 public:
  // TearDown is cancelled after this long, and called again.
  static constexpr Duration kLongestTearDown = 20s;

  virtual ~VolumeDriver() = default;

  virtual bool Serves(const VolumeRequest& request) const = 0;
  // Returns the claim with the volume's place filled in: a folder, or for a raw block volume a device or a link to one.
  // It is called at each sync of the pod, beside the calls for its other volumes, and every 2 s while any of them
  // fails. It must end even if a mount is dead, since the pod's files are not refreshed until it has.
  virtual Task<Result<BoundVolume>> SetUp(VolumeRequest request) = 0;
  // Undoes all that this agent, an earlier one or the kubelet may have done for the pod. It is called for every pod,
  // once its containers and sub-paths are gone. The pod does not finish until it succeeds.
  virtual Task<Status> TearDown(PodUid uid) = 0;
};

}  // namespace podloop
