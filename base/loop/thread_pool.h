#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "base/loop/loop.h"

namespace podloop {

// Threads for blocking work. It starts with none and adds one whenever a job has waited too long, so jobs stuck on a
// dead mount delay the others only briefly; libuv's own pool has a fixed size and joins its threads at exit.
class ThreadPool {
 public:
  ThreadPool(Loop& loop, size_t most_threads);
  // Drops the jobs not yet begun, and waits a moment for the others.
  ~ThreadPool();

  void Submit(std::function<void()> job);

 private:
  struct Job {
    std::function<void()> run;
    TimePoint queued_at;
  };
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Job> jobs;
    size_t threads = 0;
    bool closing = false;
  };
  static void Work(const std::shared_ptr<Shared>& shared);
  void GrowIfStalled();

  Loop& loop_;
  size_t most_threads_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  Timer stall_check_;
};

}  // namespace podloop
