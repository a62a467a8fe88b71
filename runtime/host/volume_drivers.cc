#include "runtime/host/volume_drivers.h"

#include <algorithm>

#include "api/reason.h"
#include "base/loop/async.h"

namespace podloop {
namespace {

Task<> SetUpThrough(VolumeDriver& driver, VolumeRequest request, Result<BoundVolume>& result) {
  result = co_await driver.SetUp(std::move(request));
}

Task<> TearDownThrough(Loop& loop, VolumeDriver& driver, PodUid uid, Status& first_failure) {
  const auto outcome = co_await WithTimeout(loop, VolumeDriver::kLongestTearDown, driver.TearDown(std::move(uid)));
  if (first_failure) first_failure = outcome.value_or(Error{"one of its mounts does not answer", Code::kTimeout});
}

}  // namespace

VolumeDriver* VolumeDrivers::Find(const VolumeRequest& request) const {
  const auto found = std::ranges::find_if(drivers_, [&](VolumeDriver* driver) { return driver->Serves(request); });
  return found == drivers_.end() ? nullptr : *found;
}

Task<std::vector<Result<BoundVolume>>> VolumeDrivers::SetUp(std::vector<VolumeRequest> requests) {
  std::vector<Result<BoundVolume>> results(requests.size(), Error());
  std::vector<Task<>> tasks;
  tasks.reserve(requests.size());
  for (size_t i = 0; i < requests.size(); ++i)
    tasks.push_back(SetUpThrough(*Find(requests[i]), requests[i], results[i]));
  co_await WhenAll(loop_, std::move(tasks));
  co_return results;
}

Task<Status> VolumeDrivers::TearDown(PodUid uid) {
  Status status;
  std::vector<Task<>> tasks;
  tasks.reserve(drivers_.size());
  for (VolumeDriver* driver : drivers_) tasks.push_back(TearDownThrough(loop_, *driver, uid, status));
  co_await WhenAll(loop_, std::move(tasks));
  if (status) co_return status;
  co_return Error{status.error().message, status.error().code, Reason::kFailedUnmount};
}

}  // namespace podloop
