#pragma once

#include "api/settings.h"
#include "base/loop/loop.h"
#include "runtime/volumes/volume_driver.h"

namespace podloop {

// For the kinds that podloop cannot mount. Where the kubelet has left one mounted, the pod's containers go on using it.
class InheritedDriver final : public VolumeDriver {
 public:
  // `paths` must outlive it.
  InheritedDriver(Loop& loop, const PathSettings& paths) : loop_(loop), paths_(paths) {}

  bool Serves(const VolumeRequest& request) const override;
  Task<Result<BoundVolume>> SetUp(VolumeRequest request) override;
  // The mount is not podloop's to undo.
  Task<Status> TearDown(PodUid /*uid*/) override { co_return {}; }

 private:
  Loop& loop_;
  const PathSettings& paths_;
};

}  // namespace podloop
