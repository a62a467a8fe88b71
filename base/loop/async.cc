#include "base/loop/async.h"

namespace podloop {
namespace {

Task<> CountDown(Task<> task, size_t& running, Condition& all_ended) {
  co_await task;
  if (--running == 0) all_ended.Notify();
}

}  // namespace

Condition::Waiter::Waiter(Condition& condition, std::optional<TimePoint> deadline)
    : condition_(&condition), deadline_(deadline), resume_(condition.loop_, [this] { frame_.resume(); }) {}

Condition::Waiter::~Waiter() {
  if (place_) condition_->waiters_.erase(*place_);
}

void Condition::Waiter::await_suspend(std::coroutine_handle<> frame) {
  frame_ = frame;
  place_ = condition_->waiters_.insert(condition_->waiters_.end(), this);
  if (deadline_) resume_.StartAt(*deadline_);
}

Condition::~Condition() {
  for (Waiter* waiter : waiters_) waiter->place_.reset();
}

void Condition::Notify() {
  for (Waiter* waiter : waiters_) {
    waiter->place_.reset();
    waiter->notified_ = true;
    waiter->resume_.StartNoLaterThan(loop_.Now());
  }
  waiters_.clear();
}

Task<> Sleep(Loop& loop, Duration delay) {
  Condition never(loop);
  co_await never.WaitFor(delay);
}

Task<> WhenAll(Loop& loop, std::vector<Task<>> tasks) {
  size_t running = tasks.size();
  Condition all_ended(loop);
  TaskGroup group;
  for (Task<>& task : tasks) group.Spawn(CountDown(std::move(task), running, all_ended));
  if (running > 0) co_await all_ended.Wait();
}

void Semaphore::Release::operator()(Semaphore* semaphore) const {
  ++semaphore->free_;
  semaphore->released_.Notify();
}

Task<Semaphore::Permit> Semaphore::Acquire() {
  while (free_ == 0) co_await released_.Wait();
  --free_;
  co_return Permit(this);
}

}  // namespace podloop
