#pragma once

#include "agent/plugins/csi/operations.h"

namespace podloop::csi {

// Brings one volume to what its pods ask for. It alone calls the driver to change that volume, so no two such calls
// overlap, and none is abandoned because the pod that asked for it has gone.
class VolumeWorker {
 public:
  // `progressed` is notified after each step.
  VolumeWorker(const Tools& tools, NodeVolume volume, Condition& progressed)
      : tools_(tools), state_{std::move(volume)}, progressed_(progressed), woken_(tools.api.loop()) {}

  // These two come before Run.
  void InheritStaging() { state_.staging = Presence::kPossible; }
  void Inherit(const Findings::FoundTarget& found);

  void Want(UsePtr use);
  void Release(const PodUid& pod);
  // Something has changed that a failed step may have lacked.
  void RetryNow();
  // Ends when nothing of the volume is left on the node.
  Task<> Run();

  const VolumeState& state() const { return state_; }
  const std::string& awaited() const { return operations_.awaited(); }

 private:
  Task<> Take(Step step);
  void Complain(const Publication& publication, const Status& status);

  const Tools& tools_;
  VolumeState state_;
  Operations operations_{tools_, state_};
  Condition& progressed_;
  Condition woken_;
  LastFailure complaint_;
};

}  // namespace podloop::csi
