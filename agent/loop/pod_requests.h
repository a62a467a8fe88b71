#pragma once

#include "agent/loop/pod_workers.h"

namespace podloop {

// What the rest of the agent asks of single pods, and waits for. PodDirectory says what each promises.
class PodRequests {
 public:
  PodRequests(Loop& loop, PodWorkers& workers, PodRecords& records)
      : loop_(loop), workers_(workers), records_(records) {}

  Task<Status> Restart(PodUid uid, std::string why);
  // Stop and Start.
  Task<Status> Park(PodUid uid, bool parked);
  Task<> Evict(PodUid uid, Cause cause, Seconds grace, Duration least_back_off);
  Task<> StopForShutdown(PodUid uid, Seconds grace);

 private:
  Task<Status> AwaitFirstLook(PodUid uid);
  Task<Status> AwaitRecord(PodUid uid, std::string request);

  Loop& loop_;
  PodWorkers& workers_;
  PodRecords& records_;
};

}  // namespace podloop
