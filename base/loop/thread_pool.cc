#include "base/loop/thread_pool.h"

#include <system_error>
#include <thread>

#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kLongestQueueing = 50ms;
constexpr Duration kIdleLifetime = 2min;

}  // namespace

ThreadPool::ThreadPool(Loop& loop, size_t most_threads)
    : loop_(loop), most_threads_(most_threads), stall_check_(loop, [this] { GrowIfStalled(); }) {}

ThreadPool::~ThreadPool() {
  std::unique_lock lock(shared_->mutex);
  shared_->closing = true;
  shared_->jobs.clear();
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, 2s, [&] { return shared_->threads == 0; });
}

void ThreadPool::Submit(std::function<void()> job) {
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->jobs.push_back({std::move(job), loop_.Now()});
  }
  shared_->changed.notify_one();
  // Whatever the loop still has to do this turn comes first; the job is usually taken by then.
  stall_check_.StartNoLaterThan(loop_.Now());
}

void ThreadPool::GrowIfStalled() {
  const std::scoped_lock lock(shared_->mutex);
  if (shared_->jobs.empty() || shared_->threads == most_threads_) return;
  if (shared_->threads == 0 || loop_.Now() - shared_->jobs.front().queued_at >= kLongestQueueing) {
    try {
      std::thread(Work, shared_).detach();
      ++shared_->threads;
    } catch (const std::system_error& error) {
      log::Warn("cannot start a thread for disk work: {}", error.what());
      stall_check_.Start(1s);
      return;
    }
  }
  stall_check_.Start(kLongestQueueing);
}

void ThreadPool::Work(const std::shared_ptr<Shared>& shared) {
  std::unique_lock lock(shared->mutex);
  const auto called = [&] { return shared->closing || !shared->jobs.empty(); };
  while (shared->changed.wait_for(lock, kIdleLifetime, called) && !shared->closing) {
    std::function<void()> job = std::move(shared->jobs.front().run);
    shared->jobs.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
  }
  --shared->threads;
  shared->changed.notify_all();
}

}  // namespace podloop
