#include "base/loop/task.h"

namespace podloop {

struct TaskGroup::Root {
  struct promise_type : CachedFrame {
    Root get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
  std::coroutine_handle<> frame;
};

TaskGroup::Root TaskGroup::Drive(Task<> task, Frames::iterator place) {
  co_await task;
  frames_.erase(place);
}

void TaskGroup::Spawn(Task<> task) {
  const auto place = frames_.emplace(frames_.end());
  *place = Drive(std::move(task), place).frame;
  place->resume();
}

void TaskGroup::Cancel() {
  while (!frames_.empty()) {
    const std::coroutine_handle<> frame = frames_.back();
    frames_.pop_back();
    frame.destroy();
  }
}

}  // namespace podloop
