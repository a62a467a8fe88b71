#pragma once

#include <set>

#include "api/ids.h"
#include "base/async.h"

namespace podloop {

// Offload(), one job at a time for each pod. A job whose caller was cancelled keeps its turn until it ends, so work on
// a pod's files never overlaps and a dead mount ties up one thread, not all.
class PodJobs {
 public:
  explicit PodJobs(Loop& loop) : loop_(loop), turn_ended_(loop) {}

  template <class Work, class T = std::invoke_result_t<Work>>
  Task<T> Run(PodUid uid, Work work) {
    while (busy_.contains(uid)) co_await turn_ended_.Wait();
    const auto job = std::make_shared<Job<T>>(loop_);
    tasks_.Spawn(TakeTurn(std::move(uid), Offload(loop_, std::move(work)), job));
    while (!job->outcome) co_await job->ended.Wait();
    if constexpr (!std::is_void_v<T>) co_return std::move(*job->outcome);
  }

 private:
  template <class T>
  struct Job {
    explicit Job(Loop& loop) : ended(loop) {}
    Condition ended;
    Outcome<T> outcome;
  };

  template <class T>
  Task<> TakeTurn(PodUid uid, Task<T> offloaded, std::shared_ptr<Job<T>> job) {
    busy_.insert(uid);
    co_await StoreOutcome(std::move(offloaded), job->outcome, job->ended);
    busy_.erase(uid);
    turn_ended_.Notify();
  }

  Loop& loop_;
  std::set<PodUid> busy_;
  Condition turn_ended_;
  TaskGroup tasks_;
};

}  // namespace podloop
