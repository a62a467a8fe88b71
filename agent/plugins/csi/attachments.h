#pragma once

#include <map>
#include <set>

#include "agent/cluster/node/node_watch.h"
#include "agent/plugins/csi/layout.h"

namespace podloop::csi {

// The volumes that the node has or wants, by their unique names.
struct HeldVolumes {
  std::set<std::string> attachable;
  // Found on disk. Only the Node can tell whether they are attached.
  std::set<std::string> inherited;
  // Something is mounted that has no record, so any name may be its.
  bool incomplete = false;
};

// What the Node's status.volumesInUse must be. Pure.
std::set<std::string> VolumesInUse(const HeldVolumes& held, JsonView node);

// The node's side of attaching. The cluster attaches and detaches; volumesInUse alone keeps it from detaching a disk
// that is mounted, so a name is listed before the volume is used and until it has been unstaged.
class Attachments {
 public:
  static constexpr Duration kPatience = 15s;

  Attachments(ApiServer& api, NodeWatch& node, std::string node_name);

  // Nothing is written before this.
  void Begin(const std::vector<VolumeId>& inherited, bool incomplete);
  void NoteComplete();
  // Lists the volume, waits a while for it to be attached, and returns its publish context. If the node can take no
  // more volumes, the error is kExhausted with the reason FailedAttachVolume.
  Task<Result<StringMap>> Await(VolumeId id);
  void Drop(const VolumeId& id);

  // Called with the unique name of each volume that comes to be attached.
  [[nodiscard]] Subscription OnAttached(std::function<void(const std::string&)> listener) {
    return arrivals_.Subscribe(std::move(listener));
  }

 private:
  void FollowNode();
  bool IsCurrent() const;
  Task<> WriteForever();
  Task<Status> Write();
  Task<Result<StringMap>> ReadAttachment(VolumeId id, bool listed_as_attached);

  ApiServer& api_;
  NodeWatch& node_;
  std::string node_name_;
  std::string node_path_;
  HeldVolumes held_;
  std::set<std::string> declared_;  // The attachable ones that the server lists, with no write under way to drop them.
  std::set<std::string> attached_;
  Condition changed_;
  Broadcast<const std::string&> arrivals_;
  Subscription node_changes_;
  TaskGroup tasks_;
};

}  // namespace podloop::csi
