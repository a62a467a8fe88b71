#pragma once

// The kubelet's vol_data.json, one to a folder. All of this blocks.

#include "agent/plugins/csi/layout.h"
#include "base/json.h"

namespace podloop::csi {

// Its mode is kInline or kFilesystem. kInvalid if the record is damaged.
Result<NodeVolume> ReadRecord(const std::string& folder);
// Makes the folder, and syncs each one up to `root`. `more` are the keys besides the driver and the handle. A record of
// the same volume stays as it is, with whatever else a kubelet has put there.
Status WriteRecord(const std::string& folder, const std::string& root, const VolumeId& id, StringMap more);
// Removes the bare mount point `point`, then the record, then its folder.
Status RemoveRecord(const std::string& folder, const std::string& point);
// Removes an empty folder, an empty file, a link or a device node, and nothing else. No error if it is absent.
Status RemoveBarePoint(const std::string& point);

}  // namespace podloop::csi
