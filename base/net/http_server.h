#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "base/net/http.h"
#include "base/net/socket.h"
#include "base/net/tls.h"
#include "base/net/url.h"

namespace podloop {

class HttpReader;

inline constexpr std::string_view kPlainText = "text/plain; charset=utf-8";
inline constexpr std::string_view kJsonType = "application/json";

struct HttpServerLimits {
  size_t connections = 128;  // One more closes the one that has kept the server waiting longest, or is refused.
  // A full server with more streamed answers than this closes the oldest of those instead, so that watchers cannot
  // lock others out.
  size_t lasting_streams = SIZE_MAX;
  size_t header_bytes = 32 << 10;
  size_t body_bytes = 64 << 10;
  Duration request_time = 10s;  // For a handshake, and from a request's first byte to its last.
  Duration idle_time = 90s;
  Duration write_time = 30s;  // For the client to take 64 KiB.
};

// A server's connection to one client.
struct HttpClientLink {
  StreamPtr stream;
  std::optional<TimePoint> waited_for_since;  // While it is the client's turn to send, or to take what was sent.
  bool streaming = false;
  TaskGroup task;
};

// One request and its answer, which is given in one of three ways: Respond, BeginStream or Hijack.
class HttpExchange {
 public:
  const HttpRequest& request() const { return request_; }
  // Unescaped, without the query.
  const std::string& path() const { return path_; }
  // The path's non-empty parts, each unescaped by itself.
  const std::vector<std::string>& segments() const { return segments_; }
  const Query& query() const { return query_; }
  Stream& stream() const { return *link_.stream; }

  // Before the answer is given.
  void AddHeader(std::string name, std::string value);
  // It is sent when the handler ends.
  void Respond(int status, std::string body, std::string_view content_type = kPlainText);

  // Sends the headers. The body ends when the handler does.
  Task<Status> BeginStream(int status, std::string_view content_type);
  // Waits for a slow client. After a failure the handler should end.
  Task<Status> Write(std::string_view bytes);
  // Ends a stream so that the client sees that it is incomplete.
  void Abort() { state_ = State::kBroken; }

  // Leaves stream() to the handler, until it ends, and returns what has been read past the request.
  std::string Hijack();

 private:
  friend class HttpServer;
  enum class State { kUnread, kUnanswered, kWhole, kStreaming, kHijacked, kBroken };

  HttpExchange(Loop& loop, HttpClientLink& link, HttpReader& reader, Duration write_time);
  Task<> Receive(const HttpServerLimits& limits);
  bool ParseTarget();
  Task<Status> Send(std::string_view bytes);
  Task<Status> SendHead(std::string_view body);
  Task<> Finish();
  Task<> ClientGone();

  Loop& loop_;
  HttpClientLink& link_;
  HttpReader& reader_;
  Duration write_time_;
  HttpRequest request_;
  std::string path_;
  std::vector<std::string> segments_;
  Query query_;
  HttpResponse response_;
  State state_ = State::kUnread;
  bool http11_ = true;
  bool keep_alive_ = false;
};

// An HTTP/1.1 server. Destroying it cancels its handlers.
class HttpServer {
 public:
  // It is cancelled when its client goes. Pass a plain lambda that calls a coroutine.
  using Handler = std::function<Task<>(HttpExchange&)>;
  // Asked for each connection, so that TLS is set up on first use and certificates can change.
  using TlsSource = std::function<Task<Result<TlsContextPtr>>()>;

  HttpServer(UvLoop& loop, Listener listener, Handler handler, HttpServerLimits limits = {}, TlsSource tls = {});
  ~HttpServer();

  int port() const { return port_; }

 private:
  using Links = std::list<HttpClientLink>;

  Task<> AcceptClients();
  bool MakeRoom();
  Task<> Serve(Links::iterator link);
  Task<> Converse(HttpClientLink& link);
  Task<Status> Secure(Stream& stream);
  Task<bool> ServeRequest(HttpClientLink& link, HttpReader& reader, Duration patience);

  UvLoop& loop_;
  int port_;
  Stream listener_;
  Handler handler_;
  HttpServerLimits limits_;
  TlsSource tls_;
  Links links_;
  Links ended_;
  Timer reaper_;
  TaskGroup tasks_;
};

}  // namespace podloop
