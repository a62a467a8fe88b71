#pragma once

// Sockets for coroutines. Nothing here has a deadline: wrap a call in WithTimeout(). Cancelling a read loses nothing;
// after a cancelled write the stream is good only for closing.

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/loop/async.h"
#include "base/loop/uv_loop.h"

namespace podloop {

// A connected socket. One task may read while another writes. It must outlive both.
class Stream {
 public:
  // What came of one attempt that does not block.
  struct Step {
    enum class Need { kNothing, kReadable, kWritable };
    size_t bytes = 0;
    Need need = Need::kNothing;
  };
  // What stands between the socket and its user, which is TLS.
  class Layer {
   public:
    virtual ~Layer() = default;
    virtual Result<Step> Read(std::span<char> space) = 0;
    virtual Result<Step> Write(std::string_view bytes) = 0;
  };

  // `fd` must not block.
  Stream(UvLoop& loop, UniqueFd fd);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // Appends up to 16 KiB to `buffer` and says how much: 0 once the peer has closed.
  Task<Result<size_t>> Read(std::string& buffer);
  // Ends when the kernel has taken all of `bytes`.
  Task<Status> Write(std::string_view bytes);
  // Ends when the peer has closed its side. Reads nothing.
  Task<> PeerGone();
  bool IsPeerGone() const;
  // Closes our side and drops what arrives until the peer closes too. A close with bytes unread is a reset, which can
  // destroy the last thing that we sent.
  Task<> Linger();
  // Makes the coming close leave no TIME_WAIT entry. The peer still reads a clean end, but unsent bytes are dropped.
  void SkipTimeWait();

  // May end early: try again and look.
  Task<Status> Await(Step::Need need);
  int fd() const { return fd_.get(); }
  Layer* layer() const { return layer_.get(); }
  void SetLayer(std::unique_ptr<Layer> layer) { layer_ = std::move(layer); }

 private:
  struct Poll;
  Result<Step> TryRead(std::string& buffer);
  Result<Step> TryWrite(std::string_view bytes);
  Status Want(int events);
  void Arm(int events);
  void OnEvents(int status, int events);

  UvLoop& loop_;
  UniqueFd fd_;
  std::unique_ptr<Layer> layer_;
  Poll* poll_ = nullptr;  // Made at the first wait; libuv's close callback deletes it.
  int wanted_ = 0;
  int armed_ = 0;
  unsigned steps_since_wait_ = 0;
  Condition changed_;
};

using StreamPtr = std::unique_ptr<Stream>;

// Copies bytes both ways until either side ends.
Task<> Splice(Loop& loop, Stream& a, Stream& b);

}  // namespace podloop
