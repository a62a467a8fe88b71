#pragma once

#include "agent/plugins/csi/csi.pb.h"
#include "base/json.h"
#include "base/rpc/method.h"

namespace podloop::csi {

inline constexpr rpc::Method<rpc::Empty, wire::Info> kGetInfo{"/csi.v1.Node/NodeGetInfo"};
inline constexpr rpc::Method<rpc::Empty, wire::Capabilities> kGetCapabilities{"/csi.v1.Node/NodeGetCapabilities"};
inline constexpr rpc::Method<wire::Stage, rpc::Empty> kStage{"/csi.v1.Node/NodeStageVolume"};
inline constexpr rpc::Method<wire::Undo, rpc::Empty> kUnstage{"/csi.v1.Node/NodeUnstageVolume"};
inline constexpr rpc::Method<wire::Publish, rpc::Empty> kPublish{"/csi.v1.Node/NodePublishVolume"};
inline constexpr rpc::Method<wire::Undo, rpc::Empty> kUnpublish{"/csi.v1.Node/NodeUnpublishVolume"};
inline constexpr rpc::Method<wire::Measure, wire::Usage> kMeasure{"/csi.v1.Node/NodeGetVolumeStats"};
inline constexpr rpc::Method<wire::Expand, rpc::Empty> kExpand{"/csi.v1.Node/NodeExpandVolume"};

// Numbered as on the wire.
enum class Capability { kStage = 1, kMeasure = 2, kExpand = 3, kMultiWriter = 5, kMountGroup = 6 };
enum class Unit { kBytes = 1, kInodes = 2 };
enum class AccessMode {
  kSingleNodeWriter = 1,
  kMultiNodeReaderOnly = 3,
  kMultiNodeMultiWriter = 5,
  kSingleNodeSingleWriter = 6,
  kSingleNodeMultiWriter = 7
};

using Pairs = google::protobuf::RepeatedPtrField<wire::Pair>;

inline void PutPairs(const StringMap& map, Pairs* pairs) {
  for (const auto& [key, value] : map) {
    wire::Pair* pair = pairs->Add();
    pair->set_key(key);
    pair->set_value(value);
  }
}

}  // namespace podloop::csi
