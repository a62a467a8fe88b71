#pragma once

#include <coroutine>
#include <exception>
#include <list>
#include <optional>
#include <utility>

#include "base/loop/frame_cache.h"

namespace podloop {

template <class T>
struct TaskReturn {
  void return_value(T value) { result.emplace(std::move(value)); }
  T Take() { return std::move(*result); }
  std::optional<T> result;
};

template <>
struct TaskReturn<void> {
  void return_void() {}
  void Take() {}
};

// A coroutine that starts when it is awaited or spawned. Destroying it cancels it and whatever it awaits.
// Write tasks as named functions that take values: a reference must outlive the task.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskReturn<T>, CachedFrame {
    struct Handover : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> ended) noexcept {
        return ended.promise().awaiter;
      }
    };
    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    Handover final_suspend() noexcept { return {}; }
    void unhandled_exception() { std::terminate(); }
    std::coroutine_handle<> awaiter;
  };

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~Task() {
    if (frame_) frame_.destroy();
  }

  bool await_ready() const noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> awaiter) noexcept {
    frame_.promise().awaiter = awaiter;
    return frame_;
  }
  T await_resume() { return frame_.promise().Take(); }

 private:
  explicit Task(std::coroutine_handle<promise_type> frame) : frame_(frame) {}
  std::coroutine_handle<promise_type> frame_;
};

// Owns tasks that nobody awaits. Declare it last in a class, so that its tasks end before what they use.
// A task must not cancel or destroy the group that it runs in.
class TaskGroup {
 public:
  TaskGroup() = default;
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  ~TaskGroup() { Cancel(); }

  // Runs `task` at once, up to its first suspension.
  void Spawn(Task<> task);
  void Cancel();
  bool empty() const { return frames_.empty(); }
  size_t size() const { return frames_.size(); }

 private:
  struct Root;
  using Frames = std::list<std::coroutine_handle<>>;
  Root Drive(Task<> task, Frames::iterator place);
  Frames frames_;
};

}  // namespace podloop
