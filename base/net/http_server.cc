#include "base/net/http_server.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/log.h"
#include "base/net/http_reader.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kWritePiece = 64 << 10;
constexpr Duration kAcceptPause = 100ms;
constexpr Duration kLingerTime = 500ms;

}  // namespace

HttpExchange::HttpExchange(Loop& loop, HttpClientLink& link, HttpReader& reader, Duration write_time)
    : loop_(loop), link_(link), reader_(reader), write_time_(write_time) {}

Task<> HttpExchange::Receive(const HttpServerLimits& limits) {
  Result<HttpHead> head = co_await reader_.ReadHead(HttpReader::Expect::kRequest, limits.header_bytes);
  if (!head) co_return Respond(reader_.overflowed() ? 431 : 400, head.error().message + "\n");
  request_ = {std::move(head->method), std::move(head->target), std::move(head->headers)};
  http11_ = head->http11;
  Result<std::string> body = co_await reader_.ReadAll(limits.body_bytes);
  if (!body) co_return Respond(reader_.overflowed() ? 413 : 400, body.error().message + "\n");
  request_.body = std::move(*body);
  if (!ParseTarget()) co_return Respond(400, "malformed path or query\n");
  keep_alive_ = http11_ && reader_.MayContinue();
  state_ = State::kUnanswered;
}

bool HttpExchange::ParseTarget() {
  const std::string_view target = request_.target;
  const std::string_view raw_path = target.substr(0, target.find('?'));
  std::optional<std::string> path = UnescapeUrlPart(raw_path);
  std::optional<Query> query = ParseQuery(target.substr(std::min(raw_path.size() + 1, target.size())));
  if (!raw_path.starts_with('/') || !path || !query) return false;
  path_ = std::move(*path);
  query_ = std::move(*query);
  for (const std::string_view segment : Split(raw_path, '/')) {
    if (!segment.empty()) segments_.push_back(UnescapeUrlPart(segment).value_or(""));
  }
  return true;
}

void HttpExchange::AddHeader(std::string name, std::string value) {
  response_.headers.emplace_back(std::move(name), std::move(value));
}

void HttpExchange::Respond(int status, std::string body, std::string_view content_type) {
  if (state_ == State::kStreaming) return Abort();
  state_ = State::kWhole;
  response_.status = status;
  response_.body = std::move(body);
  RemoveHeader(response_.headers, "Content-Type");
  AddHeader("Content-Type", std::string(content_type));
}

Task<Status> HttpExchange::BeginStream(int status, std::string_view content_type) {
  Respond(status, "", content_type);
  state_ = State::kStreaming;
  link_.streaming = true;
  if (http11_) AddHeader("Transfer-Encoding", "chunked");
  return SendHead("");
}

Task<Status> HttpExchange::Write(std::string_view bytes) {
  if (state_ != State::kStreaming || request_.method == "HEAD") co_return Error{"the response has ended"};
  if (bytes.empty()) co_return Status();
  const std::string chunk = http11_ ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : std::string(bytes);
  co_return co_await Send(chunk);
}

std::string HttpExchange::Hijack() {
  state_ = State::kHijacked;
  return reader_.TakeUnread();
}

Task<Status> HttpExchange::Send(std::string_view bytes) {
  const State before = std::exchange(state_, State::kBroken);  // It stays so if this fails or is cancelled.
  for (size_t at = 0; at < bytes.size(); at += kWritePiece) {
    link_.waited_for_since = loop_.Now();
    const auto written = co_await WithTimeout(loop_, write_time_, stream().Write(bytes.substr(at, kWritePiece)));
    link_.waited_for_since.reset();
    if (!written) co_return Error{"the client does not read", Code::kTimeout};
    if (!*written) co_return *written;
  }
  state_ = before;
  co_return Status();
}

Task<Status> HttpExchange::SendHead(std::string_view body) {
  if (!FindHeader(response_.headers, "X-Content-Type-Options")) AddHeader("X-Content-Type-Options", "nosniff");
  if (!keep_alive_) AddHeader("Connection", "close");
  Result<std::string> head = FormatHead(response_);
  if (!head) {
    Abort();
    co_return head.error();
  }
  // A small answer goes in one packet, and a large one is not copied.
  if (body.size() <= kWritePiece) *head += std::exchange(body, {});
  const Status sent = co_await Send(*head);
  if (!sent) co_return sent;
  co_return co_await Send(body);
}

Task<> HttpExchange::Finish() {
  if (state_ == State::kUnanswered) Respond(500, "no answer\n");
  const bool has_body = request_.method != "HEAD" && response_.status != 204 && response_.status != 304;
  if (state_ == State::kWhole) {
    if (response_.status != 204) AddHeader("Content-Length", std::to_string(response_.body.size()));
    std::ignore = co_await SendHead(has_body ? std::string_view(response_.body) : "");
  } else if (state_ == State::kStreaming && http11_ && has_body) {
    std::ignore = co_await Send("0\r\n\r\n");
  }
  if (state_ == State::kHijacked || state_ == State::kBroken) keep_alive_ = false;
}

Task<> HttpExchange::ClientGone() {
  co_await stream().PeerGone();
  // A hijacker reads on to the end, since the client's last bytes may still be waiting.
  Condition never(loop_);
  if (state_ == State::kHijacked) co_await never.Wait();
}

HttpServer::HttpServer(UvLoop& loop, Listener listener, Handler handler, HttpServerLimits limits, TlsSource tls)
    : loop_(loop),
      port_(listener.port),
      listener_(loop, std::move(listener.fd)),
      handler_(std::move(handler)),
      limits_(limits),
      tls_(std::move(tls)),
      reaper_(loop, [this] { ended_.clear(); }) {
  tasks_.Spawn(AcceptClients());
}

HttpServer::~HttpServer() = default;

Task<> HttpServer::AcceptClients() {
  while (true) {
    const Status waited = co_await listener_.Await(Stream::Step::Need::kReadable);
    UniqueFd fd(accept4(listener_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!fd) {
      // Out of descriptors, the caller stays in the queue and would wake the loop without end.
      const bool exhausted = SystemError("accept", errno).code == Code::kExhausted;
      if (!waited || (exhausted && !MakeRoom())) co_await Sleep(loop_, kAcceptPause);
      continue;
    }
    if (links_.size() >= limits_.connections && !MakeRoom()) continue;
    const auto link = links_.emplace(links_.end());
    link->stream = std::make_unique<Stream>(loop_, std::move(fd));
    link->task.Spawn(Serve(link));
  }
}

bool HttpServer::MakeRoom() {
  if (std::cmp_greater(std::ranges::count_if(links_, &HttpClientLink::streaming), limits_.lasting_streams)) {
    links_.erase(std::ranges::find_if(links_, &HttpClientLink::streaming));
    return true;
  }
  const auto slowest = std::ranges::min_element(
      links_, {}, [](const HttpClientLink& link) { return link.waited_for_since.value_or(TimePoint::max()); });
  if (slowest == links_.end() || !slowest->waited_for_since) return false;
  links_.erase(slowest);
  return true;
}

Task<> HttpServer::Serve(Links::iterator link) {
  co_await Converse(*link);
  link->stream.reset();
  // A task cannot destroy its own group.
  ended_.splice(ended_.end(), links_, link);
  reaper_.Start(0s);
}

Task<> HttpServer::Converse(HttpClientLink& link) {
  link.waited_for_since = loop_.Now();
  if (tls_) {
    const auto secured = co_await WithTimeout(loop_, limits_.request_time, Secure(*link.stream));
    if (secured && !*secured) log::Debug("TLS handshake on port {}: {}", port_, secured->error().message);
    if (!secured || !*secured) co_return;
  }
  HttpReader reader(*link.stream);
  bool open = co_await ServeRequest(link, reader, limits_.request_time);
  while (open) open = co_await ServeRequest(link, reader, limits_.idle_time);
}

Task<Status> HttpServer::Secure(Stream& stream) {
  // A port scan or a TCP check does not set TLS up.
  const Status waited = co_await stream.Await(Stream::Step::Need::kReadable);
  if (!waited || stream.IsPeerGone()) co_return Error{"the client has gone"};
  const Result<TlsContextPtr> context = co_await tls_();
  if (!context) co_return context.error();
  co_return co_await (*context)->Accept(stream);
}

Task<bool> HttpServer::ServeRequest(HttpClientLink& link, HttpReader& reader, Duration patience) {
  link.waited_for_since = loop_.Now();
  const auto begun = co_await WithTimeout(loop_, patience, reader.AwaitMessage());
  if (!begun || !*begun) co_return false;
  HttpExchange exchange(loop_, link, reader, limits_.write_time);
  const auto received = co_await WithTimeout(loop_, limits_.request_time, exchange.Receive(limits_));
  if (!received) exchange.Respond(408, "the request took too long\n");
  link.waited_for_since.reset();

  const bool refused = exchange.state_ != HttpExchange::State::kUnanswered;
  if (!refused) {
    const auto gone = co_await Unless(loop_, handler_(exchange), exchange.ClientGone());
    if (gone) co_return false;
  }
  co_await exchange.Finish();
  link.streaming = false;
  if (refused) {
    link.waited_for_since = loop_.Now();
    co_await WithTimeout(loop_, kLingerTime, link.stream->Linger());
  }
  co_return exchange.keep_alive_;
}

}  // namespace podloop
