#pragma once

// HTTP/1.1. Nothing here has a deadline: wrap a call in WithTimeout().

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/net/http.h"
#include "base/net/tls.h"
#include "base/net/url.h"

namespace podloop {

class HttpReader;

inline constexpr int kMostRedirects = 10;

// One server, and the way to it.
struct HttpOrigin {
  Url url;                     // Its target is not used. Its credentials are sent unless a request has its own.
  std::string unix_socket{};   // If set, it is dialled instead of the URL's host.
  TlsContextPtr tls{};         // For an https URL. Null: verify against the system's CAs.
  std::string server_name{};   // Empty: the URL's host.
  std::optional<Url> proxy{};  // An http:// one. It tunnels to an https URL, and forwards requests for an http one.
};

// One connection, which carries one request at a time.
class HttpConnection {
 public:
  static Task<Result<std::unique_ptr<HttpConnection>>> Open(UvLoop& loop, HttpOrigin origin);
  HttpConnection(StreamPtr stream, Url url);
  ~HttpConnection();

  // Adds Host and Content-Length. The response comes without its body. Of its headers, 64 KiB are kept.
  Task<Result<HttpResponse>> Send(HttpRequest request);
  // The two halves of Send.
  Task<Status> WriteRequest(HttpRequest request);
  Task<Result<HttpResponse>> ReadResponse();
  // The next piece of the body, as it arrives; empty at its end.
  Task<Result<std::string>> ReadSome();
  // The rest of the body. More than `limit` bytes is kInvalid.
  Task<Result<std::string>> ReadAll(size_t limit);
  // The last response has been read whole, and the server is still there for another.
  bool IsReusable() const;

  Stream& stream() { return *stream_; }
  // After a 101: what has been read past the headers.
  std::string TakeUnread();

 private:
  StreamPtr stream_;
  Url url_;
  std::optional<Url> forwarder_;  // The proxy at the other end, unless it only tunnels.
  std::unique_ptr<HttpReader> reader_;
  bool asked_for_head_ = false;
};

// A response whose body is still to be read from `connection`. Dropping it closes the connection.
struct HttpStream {
  HttpResponse response;
  std::unique_ptr<HttpConnection> connection;
};

// Requests to one server, any number at a time, with a few connections kept for the next. It must outlive its calls.
class HttpClient {
 public:
  HttpClient(UvLoop& loop, HttpOrigin origin);
  ~HttpClient();

  // Any status is a result. Redirects are not followed.
  Task<Result<HttpResponse>> Fetch(HttpRequest request, size_t body_limit = 16 << 20);
  Task<Result<HttpStream>> Open(HttpRequest request);
  // For a new client certificate, or when the connections may be dead. Calls under way keep theirs until they end.
  void Reset(TlsContextPtr tls);
  void DropConnections() { Reset(origin_.tls); }

 private:
  std::unique_ptr<HttpConnection> TakeIdle();

  UvLoop& loop_;
  HttpOrigin origin_;
  std::vector<std::unique_ptr<HttpConnection>> idle_;
  uint64_t generation_ = 0;
  Timer expiry_;
};

// The proxy for a URL; nothing to go direct.
using ChooseProxy = std::function<Result<std::optional<Url>>(const Url&)>;

// One GET on a connection of its own, following redirects. `headers` go to the first host only.
Task<Result<HttpResponse>> HttpGet(UvLoop& loop, Url url, HttpHeaders headers, size_t body_limit,
                                   ChooseProxy choose_proxy = {});

// The Location of a response that asks to be followed.
std::optional<std::string_view> RedirectOf(const HttpResponse& response);

}  // namespace podloop
