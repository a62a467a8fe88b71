#pragma once

// What tasks wait for. Waiters always resume from the loop, never inside the call that wakes them.

#include <list>
#include <memory>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/loop/loop.h"
#include "base/loop/task.h"

namespace podloop {

// Wakes everything that waits at this moment. Use it as a condition variable: `while (!holds) co_await c.Wait();`
class Condition {
 public:
  class [[nodiscard]] Waiter {
   public:
    Waiter(Condition& condition, std::optional<TimePoint> deadline);
    ~Waiter();
    bool await_ready() const { return false; }
    void await_suspend(std::coroutine_handle<> frame);
    // False if the deadline came first.
    bool await_resume() const { return notified_; }

   private:
    friend class Condition;
    Condition* condition_;
    std::optional<TimePoint> deadline_;
    std::optional<std::list<Waiter*>::iterator> place_;
    std::coroutine_handle<> frame_;
    bool notified_ = false;
    Timer resume_;
  };

  explicit Condition(Loop& loop) : loop_(loop) {}
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition();

  void Notify();
  Waiter Wait() { return {*this, std::nullopt}; }
  Waiter WaitUntil(TimePoint deadline) { return {*this, deadline}; }
  Waiter WaitFor(Duration delay) { return {*this, loop_.Now() + delay}; }

 private:
  Loop& loop_;
  std::list<Waiter*> waiters_;
};

Task<> Sleep(Loop& loop, Duration delay);

// Runs the tasks side by side until all have ended.
Task<> WhenAll(Loop& loop, std::vector<Task<>> tasks);

template <class T>
using Outcome = std::optional<std::conditional_t<std::is_void_v<T>, std::monostate, T>>;

template <class T>
Task<> StoreOutcome(Task<T> task, Outcome<T>& outcome, Condition& ended) {
  if constexpr (std::is_void_v<T>) {
    co_await task;
    outcome.emplace();
  } else {
    outcome.emplace(co_await task);
  }
  ended.Notify();
}

// The task's result; or nothing, with the task cancelled, if `limit` passes first.
template <class T>
Task<Outcome<T>> WithTimeout(Loop& loop, Duration limit, Task<T> task) {
  Outcome<T> outcome;
  Condition ended(loop);
  TaskGroup group;
  group.Spawn(StoreOutcome(std::move(task), outcome, ended));
  if (!outcome) co_await ended.WaitFor(limit);
  co_return std::move(outcome);
}

// The task's result; or nothing, with the task cancelled, if `rival` ends first.
template <class T>
Task<Outcome<T>> Unless(Loop& loop, Task<> rival, Task<T> task) {
  Outcome<T> outcome;
  Outcome<void> overtaken;
  Condition ended(loop);
  TaskGroup group;
  group.Spawn(StoreOutcome(std::move(rival), overtaken, ended));
  if (!overtaken) group.Spawn(StoreOutcome(std::move(task), outcome, ended));
  if (!outcome && !overtaken) co_await ended.Wait();
  co_return std::move(outcome);
}

// Runs blocking `work` off the loop. It runs to its end even if the task is cancelled, so it must own what it uses.
template <class Work, class T = std::invoke_result_t<Work>>
Task<T> Offload(Loop& loop, Work work, Lane lane = Lane::kDisk) {
  struct Job {
    Work work;
    Outcome<T> outcome;
  };
  const auto job = std::make_shared<Job>(Job{std::move(work), {}});
  const auto ended = std::make_shared<Condition>(loop);
  loop.RunBlocking(
      lane,
      [job] {
        if constexpr (std::is_void_v<T>) {
          job->work();
        } else {
          job->outcome.emplace(job->work());
        }
      },
      [ended] { ended->Notify(); });
  co_await ended->Wait();
  if constexpr (!std::is_void_v<T>) co_return std::move(*job->outcome);
}

// Lets a limited number of tasks in at a time. It must outlive its permits.
class Semaphore {
 public:
  struct Release {
    void operator()(Semaphore* semaphore) const;
  };
  using Permit = std::unique_ptr<Semaphore, Release>;

  Semaphore(Loop& loop, size_t permits) : free_(permits), released_(loop) {}
  Task<Permit> Acquire();

 private:
  size_t free_;
  Condition released_;
};

}  // namespace podloop
