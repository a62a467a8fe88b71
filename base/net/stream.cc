#include "base/net/stream.h"

#include <poll.h>
#include <sys/socket.h>
#include <uv.h>

#include <array>
#include <cerrno>

namespace podloop {
namespace {

// A peer that is always ready must not keep the loop to itself.
constexpr unsigned kStepsBeforePause = 32;

Task<> Pour(Stream& from, Stream& to) {
  for (std::string bytes;; bytes.clear()) {
    const Result<size_t> count = co_await from.Read(bytes);
    if (!count || *count == 0) co_return;
    // If `to` has closed, its last bytes are still on their way back, and that direction will end the splice.
    std::ignore = co_await to.Write(bytes);
  }
}

Result<Stream::Step> StepOf(ssize_t count, std::string_view call, Stream::Step::Need need) {
  if (count >= 0) return Stream::Step{.bytes = static_cast<size_t>(count)};
  if (errno == EAGAIN || errno == EINTR) return Stream::Step{.need = need};
  return SystemError(call, errno);
}

}  // namespace

struct Stream::Poll {
  uv_poll_t handle;
};

Stream::Stream(UvLoop& loop, UniqueFd fd) : loop_(loop), fd_(std::move(fd)), changed_(loop) {}

Stream::~Stream() {
  if (poll_ == nullptr) return;
  uv_close(reinterpret_cast<uv_handle_t*>(&poll_->handle),
           [](uv_handle_t* handle) { delete reinterpret_cast<Poll*>(handle); });
}

Task<Result<size_t>> Stream::Read(std::string& buffer) {
  if (++steps_since_wait_ % kStepsBeforePause == 0) co_await Sleep(loop_, 1ms);
  while (true) {
    const Result<Step> step = TryRead(buffer);
    if (!step) co_return step.error();
    if (step->need == Step::Need::kNothing) co_return step->bytes;
    const Status waited = co_await Await(step->need);
    if (!waited) co_return waited.error();
  }
}

Task<Status> Stream::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (++steps_since_wait_ % kStepsBeforePause == 0) co_await Sleep(loop_, 1ms);
    const Result<Step> step = TryWrite(bytes);
    if (!step) co_return step.error();
    bytes.remove_prefix(step->bytes);
    if (step->need == Step::Need::kNothing) continue;
    const Status waited = co_await Await(step->need);
    if (!waited) co_return waited;
  }
  co_return Status();
}

Result<Stream::Step> Stream::TryRead(std::string& buffer) {
  std::array<char, 16 << 10> space;
  Result<Step> step =
      layer_ ? layer_->Read(space) : StepOf(recv(fd(), space.data(), space.size(), 0), "read", Step::Need::kReadable);
  if (step) buffer.append(space.data(), step->bytes);
  return step;
}

Result<Stream::Step> Stream::TryWrite(std::string_view bytes) {
  if (layer_) return layer_->Write(bytes);
  return StepOf(send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "write", Step::Need::kWritable);
}

Task<> Stream::PeerGone() {
  while (!IsPeerGone() && Want(UV_DISCONNECT)) co_await changed_.Wait();
}

bool Stream::IsPeerGone() const {
  pollfd asked{.fd = fd(), .events = POLLRDHUP};
  return poll(&asked, 1, 0) > 0;
}

Task<> Stream::Linger() {
  layer_.reset();
  shutdown(fd(), SHUT_WR);
  for (std::string bytes;; bytes.clear()) {
    const Result<size_t> count = co_await Read(bytes);
    if (!count || *count == 0) co_return;
  }
}

void Stream::SkipTimeWait() {
  layer_.reset();
  // A reset alone makes servers log errors; after a FIN they read it as a plain end.
  if (!IsPeerGone()) shutdown(fd(), SHUT_WR);
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
}

Task<Status> Stream::Await(Step::Need need) {
  const Status wanted = Want(need == Step::Need::kReadable ? UV_READABLE : UV_WRITABLE);
  if (wanted) co_await changed_.Wait();
  steps_since_wait_ = 0;
  co_return wanted;
}

Status Stream::Want(int events) {
  if (poll_ == nullptr) {
    auto poll = std::make_unique<Poll>();
    if (const int error = uv_poll_init(loop_.raw(), &poll->handle, fd()); error != 0) {
      return SystemError("watch a socket", -error);
    }
    poll->handle.data = this;
    poll_ = poll.release();
  }
  wanted_ |= events;
  if ((wanted_ & ~armed_) != 0) Arm(wanted_);
  return {};
}

// Arming costs system calls, so it is left in place between waits and undone only when it wakes nobody.
void Stream::Arm(int events) {
  armed_ = events;
  uv_poll_start(&poll_->handle, events, [](uv_poll_t* poll, int status, int happened) {
    static_cast<Stream*>(poll->data)->OnEvents(status, happened);
  });
}

void Stream::OnEvents(int status, int events) {
  if (status != 0) armed_ = 0;  // libuv has stopped the handle.
  if (status == 0 && (wanted_ == 0 || (events & ~wanted_) != 0)) Arm(wanted_);
  wanted_ = 0;
  changed_.Notify();
}

Task<> Splice(Loop& loop, Stream& a, Stream& b) { co_await Unless(loop, Pour(a, b), Pour(b, a)); }

}  // namespace podloop
