#pragma once

#include <map>

#include "agent/plugins/csi/volume_worker.h"

namespace podloop::csi {

// The node's CSI volumes, a worker for each. Pods only say what they want here and wait a while for it.
class Volumes final : public VolumeDriver {
 public:
  // After this long without an outcome, a pod is told what its volume is waiting for.
  static constexpr Duration kPatience = 18s;
  static_assert(kPatience < kLongestTearDown && kPatience > Attachments::kPatience);

  explicit Volumes(Tools tools);

  bool Serves(const VolumeRequest& request) const override { return CsiSourceOf(request) != nullptr; }
  Task<Result<BoundVolume>> SetUp(VolumeRequest request) override;
  Task<Status> TearDown(PodUid uid) override;

  void WriteMetrics(MetricsWriter& out) const;

 private:
  // Why a pod still has a volume.
  struct Holdup {
    Error why;
    bool has_failed = false;  // Otherwise it is only a wait.
  };

  Task<> Inherit();
  Task<Status> AwaitInheritance(TimePoint deadline);
  VolumeWorker& WorkerOf(const NodeVolume& volume);
  Task<> Tend(VolumeId id);
  Status CheckNoClash(const Use& use) const;
  Status Want(const UsePtr& use);
  std::optional<Holdup> FindHoldup(const PodUid& uid) const;
  Task<Status> ForgetUnreadable(PodUid uid);
  void NoteReadable(const Target& target);

  Tools tools_;
  Loop& loop_;
  Status inherited_ = Error{"the records of CSI volumes have not been read yet", Code::kUnavailable};
  std::map<Target, bool> unreadable_;  // As in Findings.
  bool has_unread_ = false;
  Condition progressed_;
  std::map<VolumeId, VolumeWorker> workers_;
  std::vector<Subscription> wakes_;
  TaskGroup tasks_;
};

}  // namespace podloop::csi
