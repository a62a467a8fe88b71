#pragma once

// The names and paths of CSI volumes. They are the kubelet's, so either agent can clean up after the other. Pure.

#include <string>

#include "api/ids.h"

namespace podloop::csi {

inline constexpr std::string_view kUniqueNamePrefix = "kubernetes.io/csi/";

struct VolumeId {
  std::string driver;
  std::string handle;
  auto operator<=>(const VolumeId&) const = default;
};

enum class Mode { kFilesystem, kBlock, kInline };

// A volume as the node has it, for however many pods.
struct NodeVolume {
  VolumeId id;
  Mode mode = Mode::kFilesystem;
  std::string block_name{};  // A block volume's folders go by the name of its PersistentVolume.
  bool operator==(const NodeVolume&) const = default;
};

// Where one pod has a volume.
struct Target {
  PodUid pod;
  std::string name;  // The PersistentVolume's, or the pod's for an inline volume.
  auto operator<=>(const Target&) const = default;
};

// Such a name is safe in a path.
bool IsDriverName(std::string_view name);
// As in a Node's volumesInUse and volumesAttached.
std::string UniqueName(const VolumeId& id);
std::string AttachmentName(const VolumeId& id, const std::string& node);
std::string InlineHandle(const Target& target);

struct Layout {
  std::string root;

  std::string Plugin() const { return root + "/plugins/kubernetes.io/csi"; }
  std::string Devices() const { return Plugin() + "/volumeDevices"; }
  std::string Pods() const { return root + "/pods"; }
  std::string MountsOf(const PodUid& pod) const { return Pods() + "/" + pod.value + "/volumes/kubernetes.io~csi"; }
  std::string LinksOf(const PodUid& pod) const { return Pods() + "/" + pod.value + "/volumeDevices/kubernetes.io~csi"; }

  std::string StagingPath(const NodeVolume& volume) const;
  // The folder of the vol_data.json that is written before staging.
  std::string RecordFolder(const NodeVolume& volume) const;
  // What the driver makes.
  std::string TargetPath(Mode mode, const Target& target) const;
  // What the container gets: the target, or the pod's link to a block volume's.
  std::string PodPath(Mode mode, const Target& target) const;
  // Where a block volume's target is bound.
  std::string HoldPath(const Target& target) const;
};

}  // namespace podloop::csi
