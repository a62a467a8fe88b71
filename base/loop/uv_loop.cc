#include "base/loop/uv_loop.h"

#include <uv.h>

#include <csignal>
#include <cstdlib>

#include "base/log.h"
#include "base/loop/thread_pool.h"

namespace podloop {
namespace {

// Timers that keep starting timers must not shut out I/O.
constexpr int kTimersPerTurn = 256;
constexpr size_t kMostDiskThreads = 64;

// uv_close stops a handle now, but libuv uses its memory until the close callback runs.
template <class State>
void CloseAndDelete(State* state) {
  uv_close(reinterpret_cast<uv_handle_t*>(&state->handle),
           [](uv_handle_t* handle) { delete static_cast<State*>(handle->data); });
}

}  // namespace

struct UvLoop::Handles {
  uv_loop_t loop;
  uv_timer_t alarm;
  uv_async_t wakeup;
};

void UvLoop::Inbox::Post(std::function<void()> callback) {
  const std::scoped_lock lock(mutex_);
  if (wakeup_ == nullptr) return;
  callbacks_.push_back(std::move(callback));
  uv_async_send(wakeup_);
}

UvLoop::UvLoop()
    : handles_(std::make_unique<Handles>()),
      disk_pool_(std::make_unique<ThreadPool>(*this, kMostDiskThreads)),
      checkpoint_pool_(std::make_unique<ThreadPool>(*this, 1)) {
  std::signal(SIGPIPE, SIG_IGN);
  if (const int error = uv_loop_init(raw()); error != 0) {
    log::Error("cannot create the event loop: {}", uv_strerror(error));
    std::abort();
  }
  uv_timer_init(raw(), &handles_->alarm);
  uv_async_init(raw(), &handles_->wakeup, [](uv_async_t* wakeup) { static_cast<UvLoop*>(wakeup->data)->DrainInbox(); });
  handles_->wakeup.data = this;
  inbox_->wakeup_ = &handles_->wakeup;
}

UvLoop::~UvLoop() {
  disk_pool_.reset();
  checkpoint_pool_.reset();
  std::vector<std::function<void()>> dropped;
  {
    const std::scoped_lock lock(inbox_->mutex_);
    inbox_->wakeup_ = nullptr;
    dropped.swap(inbox_->callbacks_);
  }
  dropped.clear();
  uv_close(reinterpret_cast<uv_handle_t*>(&handles_->alarm), nullptr);
  uv_close(reinterpret_cast<uv_handle_t*>(&handles_->wakeup), nullptr);
  // Close callbacks can close further handles.
  for (int turn = 0; turn < 8 && uv_loop_close(raw()) == UV_EBUSY; ++turn) uv_run(raw(), UV_RUN_NOWAIT);
}

uv_loop_s* UvLoop::raw() { return &handles_->loop; }

void UvLoop::RunBlocking(Lane lane, std::function<void()> work, std::function<void()> done) {
  ThreadPool& pool = lane == Lane::kCheckpoint ? *checkpoint_pool_ : *disk_pool_;
  pool.Submit([inbox = inbox_, work = std::move(work), done = std::move(done)]() mutable {
    work();
    // The work's captures go back too, so that they die on the thread that made them.
    inbox->Post([work = std::move(work), done = std::move(done)] { done(); });
  });
}

void UvLoop::DrainInbox() {
  std::vector<std::function<void()>> callbacks;
  {
    const std::scoped_lock lock(inbox_->mutex_);
    callbacks.swap(inbox_->callbacks_);
  }
  for (const auto& callback : callbacks) callback();
}

void UvLoop::Run() {
  while (!stopping_) {
    for (int fired = 0; fired < kTimersPerTurn && FireNext();) ++fired;
    if (stopping_) break;
    if (const auto due = NextDue()) {
      uv_update_time(raw());
      const auto delay = std::chrono::ceil<std::chrono::milliseconds>(std::max<Duration>(*due - Now(), 0s));
      // uv_stop keeps libuv from going on to block in its poll.
      uv_timer_start(&handles_->alarm, [](uv_timer_t* alarm) { uv_stop(alarm->loop); }, delay.count(), 0);
    } else {
      uv_timer_stop(&handles_->alarm);
    }
    uv_run(raw(), UV_RUN_ONCE);
  }
  stopping_ = false;
}

void UvLoop::Stop() { stopping_ = true; }

struct FdWatch::State {
  uv_poll_t handle;
  std::function<void()> on_readable;
};

void FdWatch::Close::operator()(State* state) const { CloseAndDelete(state); }

Result<FdWatch> FdWatch::Start(UvLoop& loop, int fd, std::function<void()> on_readable) {
  auto state = std::make_unique<State>(State{{}, std::move(on_readable)});
  if (const int error = uv_poll_init(loop.raw(), &state->handle, fd); error != 0) {
    return SystemError("watch a descriptor", -error);
  }
  state->handle.data = state.get();
  uv_poll_start(&state->handle, UV_READABLE,
                [](uv_poll_t* poll, int, int) { static_cast<State*>(poll->data)->on_readable(); });
  return FdWatch(state.release());
}

struct SignalWatch::State {
  uv_signal_t handle;
  std::function<void()> on_signal;
};

void SignalWatch::Close::operator()(State* state) const { CloseAndDelete(state); }

SignalWatch::SignalWatch(UvLoop& loop, int number, std::function<void()> on_signal)
    : state_(new State{{}, std::move(on_signal)}) {
  uv_signal_init(loop.raw(), &state_->handle);
  state_->handle.data = state_.get();
  uv_signal_start(
      &state_->handle, [](uv_signal_t* signal, int) { static_cast<State*>(signal->data)->on_signal(); }, number);
}

}  // namespace podloop
