#pragma once

#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include "base/loop/loop.h"
#include "base/result.h"

struct uv_async_s;
struct uv_loop_s;

namespace podloop {

class ThreadPool;

// The real loop. Everything that uses it must be destroyed before it is.
class UvLoop final : public Loop {
 public:
  // The way into the loop from other threads. It may outlive the loop; posts are then dropped.
  class Inbox {
   public:
    void Post(std::function<void()> callback);

   private:
    friend class UvLoop;
    std::mutex mutex_;
    std::vector<std::function<void()>> callbacks_;
    uv_async_s* wakeup_ = nullptr;
  };

  UvLoop();
  ~UvLoop() override;

  TimePoint Now() const override { return std::chrono::steady_clock::now(); }
  WallTime WallNow() const override { return std::chrono::system_clock::now(); }
  uint64_t Random() override { return random_(); }
  void RunBlocking(Lane lane, std::function<void()> work, std::function<void()> done) override;

  // Runs until Stop().
  void Run();
  void Stop();
  const std::shared_ptr<Inbox>& inbox() const { return inbox_; }
  uv_loop_s* raw();

 private:
  struct Handles;
  void DrainInbox();

  std::unique_ptr<Handles> handles_;
  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  std::unique_ptr<ThreadPool> disk_pool_;
  std::unique_ptr<ThreadPool> checkpoint_pool_;
  std::mt19937_64 random_{std::random_device()()};
  bool stopping_ = false;
};

// Calls back for as long as a descriptor is readable. Destroy it before the descriptor is closed.
class FdWatch {
 public:
  static Result<FdWatch> Start(UvLoop& loop, int fd, std::function<void()> on_readable);

 private:
  struct State;
  struct Close {
    void operator()(State* state) const;
  };
  explicit FdWatch(State* state) : state_(state) {}
  std::unique_ptr<State, Close> state_;
};

// Calls back on the loop whenever the process gets a signal.
class SignalWatch {
 public:
  SignalWatch(UvLoop& loop, int number, std::function<void()> on_signal);

 private:
  struct State;
  struct Close {
    void operator()(State* state) const;
  };
  std::unique_ptr<State, Close> state_;
};

}  // namespace podloop
