#include "base/net/http_client.h"

#include <fmt/core.h>

#include "base/net/http_reader.h"
#include "base/net/socket.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kMostResponseHeadBytes = 10 << 20;  // Go's.
constexpr size_t kMostIdleConnections = 2;
constexpr Duration kIdleConnectionLife = 60s;

std::string BasicAuthorization(const Url& url) {
  return "Basic " + EncodeBase64(url.credentials + (url.credentials.find(':') == std::string::npos ? ":" : ""));
}

// Reading the system's CAs takes a tenth of a second, so it is done once and off the loop.
Result<TlsContextPtr> SystemTls() {
  static const Result<TlsContextPtr> context = TlsContext::ForClient({});
  return context;
}

Task<Status> StartTls(UvLoop& loop, Stream& stream, TlsContextPtr tls, std::string server_name) {
  if (!tls) {
    const Result<TlsContextPtr> system = co_await Offload(loop, SystemTls);
    if (!system) co_return system.error();
    tls = *system;
  }
  EnableKeepAlive(stream.fd());
  co_return co_await tls->Connect(stream, std::move(server_name));
}

Task<Result<StreamPtr>> ConnectProxy(UvLoop& loop, Url proxy) {
  if (proxy.https) co_return Error{"a proxy must be an http:// one", Code::kUnimplemented};
  Result<StreamPtr> stream = co_await ConnectTcp(loop, proxy.host, proxy.port);
  if (stream) co_return std::move(stream);
  co_return Error{fmt::format("proxy {}: {}", proxy.Authority(), stream.error().message), stream.error().code};
}

Task<Result<StreamPtr>> Tunnel(UvLoop& loop, Url proxy, Url url) {
  HttpRequest request{.method = "CONNECT", .target = JoinHostPort(url.host, url.port)};
  request.headers.emplace_back("Host", request.target);
  if (!proxy.credentials.empty()) request.headers.emplace_back("Proxy-Authorization", BasicAuthorization(proxy));
  const Result<std::string> head = FormatHead(request);
  if (!head) co_return head.error();

  Result<StreamPtr> stream = co_await ConnectProxy(loop, proxy);
  if (!stream) co_return stream.error();
  const Status sent = co_await (*stream)->Write(*head);
  if (!sent) co_return sent.error();
  HttpReader reader(**stream);
  const Result<HttpHead> answer =
      co_await reader.ReadHead(HttpReader::Expect::kResponseWithoutBody, kMostResponseHeadBytes);
  if (!answer) co_return answer.error();
  if (answer->status / 100 != 2) {
    co_return Error{
        fmt::format("proxy {} answered {} {}", proxy.Authority(), answer->status, ReasonPhrase(answer->status)),
        Code::kUnavailable};
  }
  co_return std::move(stream);
}

Task<Result<StreamPtr>> Reach(UvLoop& loop, const HttpOrigin& origin) {
  if (!origin.unix_socket.empty()) return ConnectUnix(loop, origin.unix_socket);
  // Most proxies tunnel only to HTTPS ports.
  if (origin.proxy)
    return origin.url.https ? Tunnel(loop, *origin.proxy, origin.url) : ConnectProxy(loop, *origin.proxy);
  return ConnectTcp(loop, origin.url.host, origin.url.port);
}

}  // namespace

Task<Result<std::unique_ptr<HttpConnection>>> HttpConnection::Open(UvLoop& loop, HttpOrigin origin) {
  Result<StreamPtr> stream = co_await Reach(loop, origin);
  if (!stream) co_return stream.error();
  if (origin.url.https) {
    const std::string name = origin.server_name.empty() ? origin.url.host : origin.server_name;
    const Status secured = co_await StartTls(loop, **stream, origin.tls, name);
    if (!secured) co_return secured.error();
  }
  auto connection = std::make_unique<HttpConnection>(std::move(*stream), origin.url);
  if (!origin.url.https && origin.unix_socket.empty()) connection->forwarder_ = std::move(origin.proxy);
  co_return std::move(connection);
}

HttpConnection::HttpConnection(StreamPtr stream, Url url)
    : stream_(std::move(stream)), url_(std::move(url)), reader_(std::make_unique<HttpReader>(*stream_)) {}

HttpConnection::~HttpConnection() = default;

Task<Result<HttpResponse>> HttpConnection::Send(HttpRequest request) {
  const Status sent = co_await WriteRequest(std::move(request));
  if (!sent) co_return sent.error();
  co_return co_await ReadResponse();
}

Task<Status> HttpConnection::WriteRequest(HttpRequest request) {
  asked_for_head_ = request.method == "HEAD";
  HttpHeaders& headers = request.headers;
  if (!FindHeader(headers, "Host"))
    headers.emplace(headers.begin(), "Host", url_.host.empty() ? "localhost" : url_.Authority());
  if (!url_.credentials.empty() && !FindHeader(headers, "Authorization")) {
    headers.emplace_back("Authorization", BasicAuthorization(url_));
  }
  if (forwarder_) {
    request.target.insert(0, "http://" + url_.Authority());
    if (!forwarder_->credentials.empty()) headers.emplace_back("Proxy-Authorization", BasicAuthorization(*forwarder_));
  }
  RemoveHeader(headers, "Content-Length");
  RemoveHeader(headers, "Transfer-Encoding");
  if (!request.body.empty() || (request.method != "GET" && request.method != "HEAD")) {
    headers.emplace_back("Content-Length", std::to_string(request.body.size()));
  }
  Result<std::string> bytes = FormatHead(request);
  if (!bytes) co_return bytes.error();
  *bytes += request.body;
  co_return co_await stream_->Write(*bytes);
}

Task<Result<HttpResponse>> HttpConnection::ReadResponse() {
  using Expect = HttpReader::Expect;
  const Expect expect = asked_for_head_ ? Expect::kResponseWithoutBody : Expect::kResponse;
  Result<HttpHead> head = co_await reader_->ReadHead(expect, kMostResponseHeadBytes);
  if (!head) co_return head.error();
  co_return HttpResponse{head->status, std::move(head->headers)};
}

Task<Result<std::string>> HttpConnection::ReadSome() { return reader_->ReadSome(); }
Task<Result<std::string>> HttpConnection::ReadAll(size_t limit) { return reader_->ReadAll(limit); }
std::string HttpConnection::TakeUnread() { return reader_->TakeUnread(); }

bool HttpConnection::IsReusable() const {
  return reader_->MayContinue() && !reader_->HasUnread() && !stream_->IsPeerGone();
}

HttpClient::HttpClient(UvLoop& loop, HttpOrigin origin)
    : loop_(loop), origin_(std::move(origin)), expiry_(loop, [this] { idle_.clear(); }) {}

HttpClient::~HttpClient() = default;

Task<Result<HttpResponse>> HttpClient::Fetch(HttpRequest request, size_t body_limit) {
  const uint64_t generation = generation_;
  Result<HttpStream> opened = co_await Open(std::move(request));
  if (!opened) co_return opened.error();
  Result<std::string> body = co_await opened->connection->ReadAll(body_limit);
  if (!body) co_return body.error();
  opened->response.body = std::move(*body);
  if (generation == generation_ && idle_.size() < kMostIdleConnections && opened->connection->IsReusable()) {
    idle_.push_back(std::move(opened->connection));
    expiry_.Start(kIdleConnectionLife);
  }
  co_return std::move(opened->response);
}

Task<Result<HttpStream>> HttpClient::Open(HttpRequest request) {
  if (std::unique_ptr<HttpConnection> kept = TakeIdle()) {
    Result<HttpResponse> response = co_await kept->Send(request);
    if (response) co_return HttpStream{std::move(*response), std::move(kept)};
    // The server may have closed it just then. Only a read is safe to send twice.
    if (request.method != "GET") co_return response.error();
  }
  Result<std::unique_ptr<HttpConnection>> connection = co_await HttpConnection::Open(loop_, origin_);
  if (!connection) co_return connection.error();
  Result<HttpResponse> response = co_await (*connection)->Send(std::move(request));
  if (!response) co_return response.error();
  co_return HttpStream{std::move(*response), std::move(*connection)};
}

void HttpClient::Reset(TlsContextPtr tls) {
  origin_.tls = std::move(tls);
  idle_.clear();
  ++generation_;
}

std::unique_ptr<HttpConnection> HttpClient::TakeIdle() {
  while (!idle_.empty()) {
    std::unique_ptr<HttpConnection> connection = std::move(idle_.back());
    idle_.pop_back();
    if (connection->IsReusable()) return connection;
  }
  return nullptr;
}

Task<Result<HttpResponse>> HttpGet(UvLoop& loop, Url url, HttpHeaders headers, size_t body_limit,
                                   ChooseProxy choose_proxy) {
  for (int redirects = 0; redirects < kMostRedirects; ++redirects) {
    Result<std::optional<Url>> proxy = choose_proxy ? choose_proxy(url) : std::optional<Url>();
    if (!proxy) co_return proxy.error();
    HttpClient client(loop, {.url = url, .proxy = std::move(*proxy)});
    Result<HttpResponse> response = co_await client.Fetch({.target = url.target, .headers = headers}, body_limit);
    const std::optional<std::string_view> location = response ? RedirectOf(*response) : std::nullopt;
    if (!location) co_return std::move(response);
    Result<Url> next = ResolveUrl(url, *location);
    if (!next) co_return Error{"bad redirect: " + next.error().message, Code::kInvalid};
    if (!EqualsIgnoringCase(next->host, url.host) || (url.https && !next->https)) headers.clear();
    url = std::move(*next);
  }
  co_return Error{fmt::format("stopped after {} redirects", kMostRedirects)};
}

std::optional<std::string_view> RedirectOf(const HttpResponse& response) {
  const int status = response.status;
  if (status != 301 && status != 302 && status != 303 && status != 307 && status != 308) return std::nullopt;
  const std::optional<std::string_view> location = FindHeader(response.headers, "Location");
  return location == "" ? std::nullopt : location;
}

}  // namespace podloop
