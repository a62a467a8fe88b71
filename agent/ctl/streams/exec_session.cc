#include "agent/ctl/streams/exec_session.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <set>

#include "agent/ctl/streams/raw_terminal.h"
#include "agent/ctl/streams/spdy.h"
#include "base/json.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

constexpr uint32_t kStatusStream = 1;
constexpr uint32_t kInputStream = 3;
constexpr uint32_t kOutputStream = 5;
constexpr uint32_t kErrorStream = 7;
constexpr uint32_t kResizeStream = 9;

constexpr size_t kMostTextBytes = 64 << 10;
// The server drops a connection that is idle for long.
constexpr Duration kPingPeriod = 30s;
constexpr Duration kPartingTime = 5s;
// From the end of the output. containerd never reports the exit of a command that has left much input unread.
constexpr Duration kStatusTime = 20s;

TimePoint SteadyNow() { return std::chrono::steady_clock::now(); }

int MillisecondsUntil(TimePoint due) {
  return static_cast<int>(
      std::chrono::ceil<std::chrono::milliseconds>(std::max<Duration>(due - SteadyNow(), 0s)).count());
}

bool MayTryAgain() { return errno == EAGAIN || errno == EINTR; }

// Holds one frame each way. Neither way waits for the other, so both can be full at once.
class ExecSession {
 public:
  ExecSession(int socket, std::string_view unread, const ExecPlumbing& plumbing, Interrupts& interrupts)
      : socket_(socket), plumbing_(plumbing), interrupts_(interrupts), input_open_(plumbing.input >= 0) {
    frames_.Add(unread);
    if (plumbing.timeout) deadline_ = SteadyNow() + *plumbing.timeout;
    Open(kStatusStream, "error");
    if (input_open_) Open(kInputStream, "stdin");
    Open(kOutputStream, "stdout");
    Open(plumbing.tty ? kResizeStream : kErrorStream, plumbing.tty ? "resize" : "stderr");
  }

  Result<int> Run() {
    for (;;) {
      if (const Status handled = HandleFrames(); !handled) return handled.error();
      if (undelivered_.empty()) {
        if (!status_.empty() && ParseJson(status_)) return ExitCodeOfStatus(status_);
        if (closed_) return Error{"the connection broke off before the command had ended", Code::kUnavailable};
      }
      if (SteadyNow() >= deadline_) {
        return Error{fmt::format("timed out: the command has not ended in {}", FormatDuration(*plumbing_.timeout)),
                     Code::kTimeout};
      }
      if (SteadyNow() >= status_due_)
        return Error{"the command has left input unread, and the runtime gives no exit code"};
      if (const Status moved = MoveBytes(); !moved) return moved.error();
    }
  }

  // The agent closes its side when the command is over.
  void AwaitClose() {
    const TimePoint due = SteadyNow() + kPartingTime;
    while (!closed_ && SteadyNow() < due) {
      pollfd readable{.fd = socket_, .events = POLLIN};
      poll(&readable, 1, MillisecondsUntil(due));
      Receive();
      frames_ = {};
    }
  }

 private:
  void Open(uint32_t stream, std::string_view type) {
    unsent_ += spdy::OpenFrame(stream, type);
    unanswered_.insert(stream);
  }

  bool HasOutputEnded() const {
    return ended_.contains(kOutputStream) && (plumbing_.tty || ended_.contains(kErrorStream));
  }

  Status HandleFrames() {
    using enum spdy::Frame::Kind;
    while (undelivered_.empty()) {
      std::optional<spdy::Frame> frame = frames_.Next();
      if (!frame) break;
      if (frame->kind == kReply) unanswered_.erase(frame->stream);
      if (frame->kind == kReset && unanswered_.contains(frame->stream)) return Error{"the runtime refused a stream"};
      if (frame->kind != kData) continue;
      if (frame->last) ended_.insert(frame->stream);
      if (plumbing_.input >= 0 && HasOutputEnded()) status_due_ = SteadyNow() + kStatusTime;
      const Sink sink = frame->stream == kStatusStream   ? Sink{.text = &status_}
                        : frame->stream == kOutputStream ? plumbing_.output
                                                         : plumbing_.errors;
      if (sink.text != nullptr && sink.text->size() < kMostTextBytes) *sink.text += frame->data;
      if (sink.fd >= 0) undelivered_ = std::move(frame->data);
      deliver_to_ = sink.fd;
    }
    return {};
  }

  Status MoveBytes() {
    // The server drops data for a stream that it has not answered.
    const auto may_send = [this] { return unsent_.empty() && unanswered_.empty() && !refused_; };
    if (may_send() && plumbing_.tty && std::exchange(resized_, false)) SendSize();
    if (SteadyNow() >= next_ping_) {
      if (may_send()) unsent_ = spdy::PingFrame();
      next_ping_ = SteadyNow() + kPingPeriod;
    }
    std::array<pollfd, 5> watched{{{interrupts_.fd(), POLLIN},
                                   {undelivered_.empty() ? socket_ : -1, POLLIN},
                                   {unsent_.empty() ? -1 : socket_, POLLOUT},
                                   {may_send() && input_open_ ? plumbing_.input : -1, POLLIN},
                                   {undelivered_.empty() ? -1 : deliver_to_, POLLOUT}}};
    if (poll(watched.data(), watched.size(), MillisecondsUntil(std::min({deadline_, status_due_, next_ping_}))) < 0) {
      return errno == EINTR ? Status() : SystemError("poll", errno);
    }
    const auto [signalled, receivable, sendable, readable, writable] = watched;
    if (signalled.revents != 0) {
      const Interrupts::News news = interrupts_.Take();
      if (news.interrupted) return SystemError("exec", EINTR);
      resized_ = resized_ || news.resized;
    }
    if (receivable.revents != 0) Receive();
    if (sendable.revents != 0) Send();
    if (const Status read = readable.revents != 0 ? ReadInput() : Status(); !read) return read;
    return writable.revents != 0 ? Deliver() : Status();
  }

  void Receive() {
    const ssize_t count = recv(socket_, space_.data(), space_.size(), 0);
    if (count > 0) frames_.Add({space_.data(), static_cast<size_t>(count)});
    closed_ = count == 0 || (count < 0 && !MayTryAgain());
  }

  void Send() {
    const ssize_t count = send(socket_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    // The command's last words may still be waiting to be read.
    refused_ = count < 0 && !MayTryAgain();
    if (count > 0 || refused_) unsent_.erase(0, refused_ ? std::string::npos : static_cast<size_t>(count));
  }

  void SendSize() {
    winsize size{};
    if (ioctl(plumbing_.output.fd, TIOCGWINSZ, &size) != 0 && ioctl(plumbing_.input, TIOCGWINSZ, &size) != 0) return;
    unsent_ = spdy::DataFrame(kResizeStream, fmt::format(R"({{"Width":{},"Height":{}}})", size.ws_col, size.ws_row));
  }

  Status ReadInput() {
    const ssize_t count = read(plumbing_.input, space_.data(), space_.size());
    if (count < 0) return MayTryAgain() ? Status() : SystemError("read the input", errno);
    if (count == 0 && plumbing_.tty) return Error{"the terminal has hung up"};
    input_open_ = count > 0;
    unsent_ = input_open_ ? spdy::DataFrame(kInputStream, {space_.data(), static_cast<size_t>(count)})
                          : spdy::EndFrame(kInputStream);
    return {};
  }

  Status Deliver() {
    // A pipe that is writable takes this much without blocking, so the timeout holds under a stalled reader.
    const ssize_t count = write(deliver_to_, undelivered_.data(), std::min<size_t>(undelivered_.size(), PIPE_BUF));
    if (count < 0) return MayTryAgain() ? Status() : SystemError("write the output", errno);
    undelivered_.erase(0, static_cast<size_t>(count));
    return {};
  }

  int socket_;
  const ExecPlumbing& plumbing_;
  Interrupts& interrupts_;
  TimePoint deadline_ = TimePoint::max();
  TimePoint next_ping_ = SteadyNow() + kPingPeriod;
  std::array<char, 32 << 10> space_{};

  std::set<uint32_t> unanswered_;
  std::string unsent_;
  bool input_open_;
  bool resized_ = true;
  bool refused_ = false;  // The other side takes no more.

  spdy::FrameReader frames_;
  std::string undelivered_;
  int deliver_to_ = -1;
  std::set<uint32_t> ended_;
  TimePoint status_due_ = TimePoint::max();
  std::string status_;
  bool closed_ = false;
};

}  // namespace

Result<int> ExitCodeOfStatus(std::string_view status) {
  const Result<json::value> parsed = ParseJson(status);
  const JsonView view = parsed ? JsonView(*parsed) : JsonView();
  if (view["status"].Text() == "Success") return 0;
  for (const JsonView cause : view["details"]["causes"].Items()) {
    const int code = cause["reason"].Text() == "ExitCode" ? ParseNumber<int>(cause["message"].Text()).value_or(0) : 0;
    if (code > 0 && code < 256) return code;
  }
  return Error{view["message"].Text().empty() ? "the runtime gave no exit code" : view["message"].String()};
}

Result<int> RunExecSession(int socket, std::string_view unread, const ExecPlumbing& plumbing, Interrupts& interrupts) {
  ExecSession session(socket, unread, plumbing, interrupts);
  Result<int> code = [&] {
    const RawTerminal raw(plumbing.tty ? plumbing.input : -1);
    return session.Run();
  }();
  if (!code) shutdown(socket, SHUT_WR);
  session.AwaitClose();
  return code;
}

}  // namespace podloop::ctl
