#pragma once

#include "agent/resources/pinning/pinning_allocator.h"
#include "runtime/runtime.h"
#include "status/status_manager.h"

namespace podloop::pinning {

// Keeps running containers on the CPUs and memory nodes that the allocator has for them. It acts when those change,
// when a container starts, and after a failure. What the agent has no pod for is left alone.
class ContainerMover {
 public:
  ContainerMover(Loop& loop, Runtime& runtime, StatusManager& statuses, PinningAllocator& allocator,
                 Duration longest_pause);

 private:
  struct Known {
    // Empty at first: a container may have been configured before a change and have started after it.
    Cpuset has;
    bool moving = false;
    bool failing = false;
    bool reported = false;
  };

  void NoteStatus(const PodUid& uid);
  void LookSoon();
  void LookAfterPause();
  Task<> LookForever();
  void MoveStrays(const std::vector<cri::ContainerEntry>& containers);
  Task<> Move(cri::ContainerEntry container);

  Runtime& runtime_;
  const StatusManager& statuses_;
  PinningAllocator& allocator_;
  Duration longest_pause_;
  Duration pause_{};
  std::map<ContainerId, Known> known_;
  bool look_wanted_ = true;
  Condition wake_;
  Timer retry_;
  Semaphore calls_;
  std::vector<Subscription> links_;
  TaskGroup tasks_;
};

}  // namespace podloop::pinning
