#pragma once

// What a pod asks of a volume, and the requests that follow from it. Pure.

#include "agent/plugins/csi/driver.h"
#include "agent/plugins/csi/driver_spec.h"
#include "agent/plugins/csi/layout.h"
#include "runtime/volumes/volume_driver.h"

namespace podloop::csi {

struct Use {
  PodPtr pod;
  std::string volume_name;  // The pod's.
  std::string claim_name;   // Empty for an inline volume.
  NodeVolume volume;
  Target target;
  CsiVolume source;
  std::vector<std::string> access_modes;
  std::vector<std::string> mount_options;
  bool read_only = false;
};
using UsePtr = std::shared_ptr<const Use>;

// Null unless it is a CSI volume.
const CsiVolume* CsiSourceOf(const VolumeRequest& request);
// Fails for a name that is not safe in a path.
Result<Use> UseOf(const VolumeRequest& request);

// All that is known of the driver for one operation.
struct Terms {
  DriverSpec spec;
  Capabilities capabilities;
  StringMap publish_context;
};

Status CheckLifecycleMode(const Use& use, const DriverSpec& spec);
// Empty if the driver is not to be told of one.
std::string StagingPathFor(const NodeVolume& volume, const Capabilities& capabilities, const Layout& layout);
wire::Stage StageRequest(const Use& use, const Terms& terms, const Layout& layout, const StringMap& secrets);
// `tokens` is the JSON of the service account's tokens, or empty.
wire::Publish PublishRequest(const Use& use, const Terms& terms, const Layout& layout, StringMap secrets,
                             const std::string& tokens);
wire::Expand ExpandRequest(const Use& use, const Terms& terms, const Layout& layout, const StringMap& secrets,
                           int64_t bytes);
wire::Undo UndoRequest(const VolumeId& id, const std::string& path);
// Whether it is for podloop to apply the pod's fsGroup.
bool NeedsOwnership(const Use& use, const Terms& terms);

}  // namespace podloop::csi
