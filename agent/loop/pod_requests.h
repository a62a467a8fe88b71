#pragma once

#include "agent/loop/pod_workers.h"

namespace podloop {

// What the rest of the agent asks of single pods, and waits for. PodDirectory says what each promises.
class PodRequests {
 public:
  PodRequests(Loop& loop, PodWorkers& workers, PodRecords& records)
      : loop_(loop), workers_(workers), records_(records), line_(std::make_shared<Line>(loop)) {}

  // These two take effect on a pod in the order of their calls.
  Task<Status> Restart(PodUid uid, std::string why);
  // Stop and Start.
  Task<Status> Park(PodUid uid, bool parked);
  Task<> Evict(PodUid uid, Cause cause, Seconds grace, Duration least_back_off);
  Task<> StopForShutdown(PodUid uid, Seconds grace);

 private:
  // The requests that have yet to take effect, oldest first.
  struct Line {
    explicit Line(Loop& loop) : moved(loop) {}
    std::list<PodUid> waiting;
    Condition moved;
  };

  Task<Status> AwaitTurn(PodUid uid);
  Task<Status> AwaitRecord(PodUid uid, std::string request);

  Loop& loop_;
  PodWorkers& workers_;
  PodRecords& records_;
  std::shared_ptr<Line> line_;  // A request may be cancelled after the loop has gone.
};

}  // namespace podloop
