#pragma once

#include <map>

#include "api/ids.h"
#include "base/loop/async.h"

namespace podloop {

// Offload(), one job at a time for each pod, in the order they came. A job whose caller was cancelled keeps its turn
// until it ends, so work on a pod's files never overlaps and a dead mount ties up one thread, not all.
class PodJobs {
 public:
  explicit PodJobs(Loop& loop) : loop_(loop), turn_ended_(loop) {}

  // What becomes of work whose caller has gone before its turn. Work that is tried again is dropped, so that the
  // retries behind a stuck job are not all run once it ends.
  enum class IfAbandoned { kDrop, kRun };

  template <class Work, class T = std::invoke_result_t<Work>>
  Task<T> Run(PodUid uid, Work work, IfAbandoned if_abandoned = IfAbandoned::kDrop) {
    const auto job = std::make_shared<Job<T>>(loop_);
    job->if_abandoned = if_abandoned;
    tasks_.Spawn(TakeTurn(std::move(uid), Offload(loop_, std::move(work)), job));
    while (!job->outcome) co_await job->ended.Wait();
    if constexpr (!std::is_void_v<T>) co_return std::move(*job->outcome);
  }

  bool IsBusy(const PodUid& uid) const { return queues_.contains(uid); }

 private:
  struct Queue {
    uint64_t issued = 0;
    uint64_t served = 0;
  };
  template <class T>
  struct Job {
    explicit Job(Loop& loop) : ended(loop) {}
    Condition ended;
    Outcome<T> outcome;
    IfAbandoned if_abandoned{};
  };

  template <class T>
  Task<> TakeTurn(PodUid uid, Task<T> offloaded, std::shared_ptr<Job<T>> job) {
    Queue& queue = queues_[uid];
    const uint64_t ticket = queue.issued++;
    while (queue.served != ticket) co_await turn_ended_.Wait();
    if (job.use_count() > 1 || job->if_abandoned == IfAbandoned::kRun)
      co_await StoreOutcome(std::move(offloaded), job->outcome, job->ended);
    if (++queue.served == queue.issued) queues_.erase(uid);
    turn_ended_.Notify();
  }

  Loop& loop_;
  std::map<PodUid, Queue> queues_;
  Condition turn_ended_;
  TaskGroup tasks_;
};

}  // namespace podloop
