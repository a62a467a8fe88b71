#include "base/rpc/connection.h"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <array>

#include "base/rpc/framing.h"

namespace podloop::rpc {
namespace {

// An error's message travels in a header, and nghttp2 drops the whole connection over one that is larger.
constexpr uint32_t kLargestHeaders = 64 << 10;
constexpr uint32_t kReceiveWindow = 1 << 20;
constexpr size_t kLargestWrite = 64 << 10;

std::string_view TextOf(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

nghttp2_nv Header(std::string_view name, std::string_view value) {
  // nghttp2 copies them, and writes to neither.
  const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.begin())); };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

}  // namespace

// Lives in the frame of the task that makes the call.
struct Connection::OpenCall {
  OpenCall(Connection& owner, std::string_view message)
      : connection(owner), request(Framed(message)), reply(owner.options_.largest_message), changed(owner.loop_) {}
  ~OpenCall() { connection.Withdraw(*this); }

  void End(CallStatus how) {
    if (!status) status = std::move(how);
    changed.Notify();
  }

  CallStatus StatusAtClose(uint32_t http2_error) const {
    if (grpc_status.empty() && http2_error != NGHTTP2_NO_ERROR) {
      return {http2_error == NGHTTP2_REFUSED_STREAM ? StatusCode::kUnavailable : StatusCode::kInternal,
              std::string("the call was reset with ") + nghttp2_http2_strerror(http2_error)};
    }
    CallStatus said = StatusFromHeaders(http_status, grpc_status, grpc_message);
    return said.ok() && reply.IsMidMessage() ? CallStatus{StatusCode::kInternal, "the reply is cut short"} : said;
  }

  Connection& connection;
  int32_t stream_id = 0;
  std::string request;
  size_t sent = 0;
  MessageReader reply;
  std::string http_status;
  std::string grpc_status;
  std::string grpc_message;
  std::optional<CallStatus> status;
  Condition changed;
};

// What nghttp2 calls. A stream can outlive its call, so each looks the call up.
struct Connection::Callbacks {
  static OpenCall* Find(void* connection, int32_t stream_id) {
    const auto& calls = static_cast<Connection*>(connection)->calls_;
    const auto found = calls.find(stream_id);
    return found == calls.end() ? nullptr : found->second;
  }

  static ssize_t GiveRequest(nghttp2_session* /*session*/, int32_t stream_id, uint8_t* space, size_t size,
                             uint32_t* flags, nghttp2_data_source* /*source*/, void* connection) {
    OpenCall* call = Find(connection, stream_id);
    if (call == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const size_t count = call->request.copy(reinterpret_cast<char*>(space), size, call->sent);
    call->sent += count;
    if (call->sent == call->request.size()) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
      std::exchange(call->request, {});  // A slow runtime may hold many calls for long.
    }
    return static_cast<ssize_t>(count);
  }

  static int OnHeader(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                      const uint8_t* value, size_t value_size, uint8_t /*flags*/, void* connection) {
    OpenCall* call = Find(connection, frame->hd.stream_id);
    if (call == nullptr) return 0;
    const std::string_view key = TextOf(name, name_size);
    if (key == ":status") call->http_status = TextOf(value, value_size);
    if (key == "grpc-status") call->grpc_status = TextOf(value, value_size);
    if (key == "grpc-message") call->grpc_message = TextOf(value, value_size);
    return 0;
  }

  static int OnData(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t stream_id, const uint8_t* bytes,
                    size_t size, void* connection) {
    OpenCall* call = Find(connection, stream_id);
    // The body of an HTTP error is a page, not messages.
    if (call == nullptr || call->status || call->http_status != "200") return 0;
    if (CallStatus added = call->reply.Add(TextOf(bytes, size)); !added.ok()) call->End(std::move(added));
    call->changed.Notify();
    return 0;
  }

  static int OnClose(nghttp2_session* /*session*/, int32_t stream_id, uint32_t error, void* connection) {
    if (auto open = static_cast<Connection*>(connection)->calls_.extract(stream_id)) {
      open.mapped()->End(open.mapped()->StatusAtClose(error));
    }
    return 0;
  }

  static nghttp2_session* NewSession(Connection& connection) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* option = nullptr;
    nghttp2_session* session = nullptr;
    // These fail only for want of memory, which ends the agent everywhere else too.
    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&option) != 0) std::terminate();
    nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, OnData);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, OnClose);
    // HTTP's rules would refuse an error message that ends in a space, which Go's servers send.
    nghttp2_option_set_no_http_messaging(option, 1);
    if (nghttp2_session_client_new2(&session, callbacks, &connection, option) != 0) std::terminate();
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
    return session;
  }
};

void Connection::DeleteSession::operator()(nghttp2_session* session) const { nghttp2_session_del(session); }

Connection::Connection(Loop& loop, StreamPtr stream, Options options)
    : loop_(loop),
      stream_(std::move(stream)),
      options_(std::move(options)),
      session_(Callbacks::NewSession(*this)),
      has_output_(loop) {
  const auto settings =
      std::to_array<nghttp2_settings_entry>({{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                                             {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kReceiveWindow},
                                             {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kLargestHeaders}});
  nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_.get(), NGHTTP2_FLAG_NONE, /*stream_id=*/0, kReceiveWindow);
  tasks_.Spawn(WriteForever());
  tasks_.Spawn(ReadForever());
}

bool Connection::TakesCalls() const {
  if (broken_ || nghttp2_session_check_request_allowed(session_.get()) == 0) return false;
  // An idle socket is asked too, because the loop may not have read its end yet.
  return !calls_.empty() || !stream_->IsPeerGone();
}

Task<CallStatus> Connection::Call(std::string method, std::string request, OnMessage on_message) {
  OpenCall call(*this, std::exchange(request, {}));
  if (!Submit(method, call)) co_return CallStatus{StatusCode::kUnavailable, "the connection takes no more calls"};
  while (!call.status) {
    co_await call.changed.Wait();
    while (auto message = call.reply.Take()) on_message(std::move(*message));
  }
  co_return std::move(*call.status);
}

bool Connection::Submit(const std::string& method, OpenCall& call) {
  if (broken_) return false;
  const std::array headers{Header(":method", "POST"),
                           Header(":scheme", "http"),
                           Header(":path", method),
                           Header(":authority", options_.authority),
                           Header("content-type", "application/grpc"),
                           Header("te", "trailers"),
                           Header("user-agent", options_.user_agent)};
  const nghttp2_data_provider body{.read_callback = Callbacks::GiveRequest};
  call.stream_id = nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size(), &body, nullptr);
  if (call.stream_id < 0) return false;
  calls_[call.stream_id] = &call;
  has_output_.Notify();
  return true;
}

void Connection::Withdraw(OpenCall& call) {
  if (calls_.erase(call.stream_id) == 0) return;
  nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, call.stream_id, NGHTTP2_CANCEL);
  has_output_.Notify();
}

Task<> Connection::ReadForever() {
  for (std::string bytes; !broken_; bytes.clear()) {
    const Result<size_t> count = co_await stream_->Read(bytes);
    if (!count) co_return Break(count.error().message);
    if (*count == 0) co_return Break("the server closed the connection");
    const ssize_t used = nghttp2_session_mem_recv(session_.get(), reinterpret_cast<uint8_t*>(bytes.data()), *count);
    if (used < 0) co_return Break(nghttp2_strerror(static_cast<int>(used)));
    if (nghttp2_session_want_write(session_.get()) != 0) has_output_.Notify();
  }
}

// It wakes from the loop, so the calls of one turn go out in one write.
Task<> Connection::WriteForever() {
  co_await has_output_.Wait();
  while (!broken_) {
    std::string bytes;
    while (bytes.size() < kLargestWrite) {
      const uint8_t* next = nullptr;
      const ssize_t count = nghttp2_session_mem_send(session_.get(), &next);
      if (count < 0) co_return Break(nghttp2_strerror(static_cast<int>(count)));
      if (count == 0) break;
      bytes += TextOf(next, count);
    }
    if (!bytes.empty()) {
      if (const Status written = co_await stream_->Write(bytes); written) continue;
      // The reader takes the replies that have already come, and then finds the end.
      shutdown(stream_->fd(), SHUT_RDWR);
      co_return;
    }
    if (nghttp2_session_want_read(session_.get()) == 0) co_return Break("the server does not speak HTTP/2");
    co_await has_output_.Wait();
  }
}

void Connection::Break(const std::string& why) {
  broken_ = true;
  for (const auto& [stream_id, call] : std::exchange(calls_, {})) call->End({StatusCode::kUnavailable, why});
}

}  // namespace podloop::rpc
