#pragma once

#include <vector>

#include "base/loop/loop.h"
#include "runtime/volumes/volume_driver.h"

namespace podloop {

// Hands each volume to the driver that serves it. Drivers work side by side, so none waits for another.
class VolumeDrivers {
 public:
  explicit VolumeDrivers(Loop& loop) : loop_(loop) {}

  void Add(VolumeDriver& driver) { drivers_.push_back(&driver); }
  bool empty() const { return drivers_.empty(); }
  bool Serve(const VolumeRequest& request) const { return Find(request) != nullptr; }

  // One result for each request, all of which are served.
  Task<std::vector<Result<BoundVolume>>> SetUp(std::vector<VolumeRequest> requests);
  // An error has the reason FailedUnmount.
  Task<Status> TearDown(PodUid uid);

 private:
  VolumeDriver* Find(const VolumeRequest& request) const;

  Loop& loop_;
  std::vector<VolumeDriver*> drivers_;
};

}  // namespace podloop
