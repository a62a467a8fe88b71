#include "agent/cluster/client/api_server.h"

#include "agent/cluster/client/list_cutter.h"
#include "base/log.h"
#include "base/net/url.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr int kMaxResends = 10;
constexpr Duration kRequestTimeout = 40s;  // An admission webhook may take 30 s.
constexpr Duration kHeartbeatTimeout = 10s;
constexpr Duration kLongestRetryAfter = 1min;
// HTTP/1.1 has no ping, but the server sends a bookmark every minute.
constexpr Duration kSilenceLimit = 100s;
constexpr size_t kMaxEventBytes = 16 << 20;
constexpr double kRequestBounds[] = {.005, .025, .1, .25, .5, 1, 2, 4, 8, 15, 30, 60};  // client-go's.

Code CodeOfStatus(int64_t status) {
  if (status == 404) return Code::kNotFound;
  if (status == 409) return Code::kAlreadyExists;
  if (status == 401 || status == 403) return Code::kDenied;
  if (status == 400 || status == 410 || status == 422) return Code::kInvalid;
  if (status == 429 || (status >= 502 && status <= 504)) return Code::kUnavailable;
  return Code::kFailed;
}

Error Refusal(int64_t status, std::string_view message) {
  return {fmt::format("the API server answered {}: {}", status, ValidUtf8(Trim(message.substr(0, 1024)))),
          CodeOfStatus(status)};
}

// Why the request failed, if it did.
std::optional<Error> FailureOf(const Result<ApiReply>& reply) {
  if (!reply) return Error{"cannot reach the API server: " + reply.error().message, Code::kUnavailable};
  if (reply->status >= 200 && reply->status < 300) return std::nullopt;
  const auto status = ParseJson(reply->body);
  return Refusal(reply->status, status ? JsonView(*status)["message"].Text() : std::string_view(reply->body));
}

std::optional<Duration> WaitAskedBy(const Result<ApiReply>& reply) {
  if (!reply || !reply->retry_after || (reply->status != 429 && reply->status < 500)) return std::nullopt;
  return std::min<Duration>(*reply->retry_after, kLongestRetryAfter);
}

}  // namespace

// Cuts a watch's bytes into events, which the server writes one to a line.
struct ApiServer::Stream {
  void Take(std::string_view bytes) {
    for (size_t end = 0; outcome && (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
      // Most events arrive whole, and need no copy.
      std::string joined = std::exchange(partial, {});
      const std::string_view line =
          joined.empty() ? bytes.substr(0, end) : std::string_view(joined.append(bytes, 0, end));
      if (!Trim(line).empty()) Deliver(line);
    }
    if (outcome) partial.append(bytes);
    if (partial.size() > kMaxEventBytes) outcome = Error{"a watch event is larger than 16 MiB"};
  }

  void Deliver(std::string_view line) {
    const auto parsed = ParseJson(line);
    if (!parsed) {
      outcome = Error{"a watch event is not JSON: " + parsed.error().message};
      return;
    }
    const JsonView event(*parsed);
    if (event["type"].Text() == "ERROR") {
      outcome = Refusal(event["object"]["code"].Int(), event["object"]["message"].Text());
      const int64_t seconds = event["object"]["details"]["retryAfterSeconds"].Int();
      asked_wait = Seconds(std::clamp<int64_t>(seconds, 0, kLongestRetryAfter / 1s));
    } else {
      on_event(event["type"].Text(), event["object"]);
    }
  }

  std::function<void(std::string_view, JsonView)> on_event;
  uint64_t reconnects;
  TimePoint heard_at;
  std::string partial{};
  Status outcome{};
  Duration asked_wait{};
};

ApiServer::ApiServer(Loop& loop, ApiClient& client, RateLimit main, RateLimit events)
    : loop_(loop),
      client_(client),
      shares_{{{main, {loop, 5}}, {events, {loop, 1}}, {main, {loop, 2}}, {main, {loop, 2}}}},
      came_back_(loop),
      streams_changed_(loop) {}

Task<ApiServer::Answer> ApiServer::Get(std::string path, Traffic traffic) {
  return Call({.path = std::move(path)}, traffic);
}

Task<ApiServer::Answer> ApiServer::Send(std::string method, std::string path, const json::value& body,
                                        Traffic traffic) {
  return Call({std::move(method), std::move(path), json::serialize(body)}, traffic);
}

Task<ApiServer::Answer> ApiServer::Call(ApiRequest request, Traffic traffic) {
  const Result<std::string> body = co_await Exchange(std::move(request), traffic);
  if (!body) co_return body.error();
  Answer answer = ParseJson(*body);
  if (!answer) co_return Error{"the API server's answer is not JSON: " + answer.error().message};
  co_return answer;
}

Task<ApiServer::Answer> ApiServer::GetItems(std::string path, std::function<void(JsonView)> on_item) {
  ListCutter cutter(std::move(on_item));
  ApiRequest request{.path = std::move(path), .on_bytes = [&cutter](std::string_view bytes) { cutter.Take(bytes); }};
  const Result<std::string> rest = co_await Exchange(std::move(request), Traffic::kMain);
  if (!rest) co_return rest.error();
  cutter.Take(*rest);
  co_return cutter.Finish();
}

Task<Result<std::string>> ApiServer::Exchange(ApiRequest request, Traffic traffic) {
  const TimePoint began = loop_.Now();
  for (int resends = 0;; ++resends) {
    Result<ApiReply> reply = co_await SendOnce(request, traffic);
    Record(request, reply);
    const std::optional<Duration> wait = WaitAskedBy(reply);
    if (wait && resends < kMaxResends && traffic != Traffic::kHeartbeat) {
      co_await Sleep(loop_, *wait);
      continue;
    }
    durations_.try_emplace(request.method, kRequestBounds).first->second.Observe(loop_.Now() - began);
    if (auto failure = FailureOf(reply)) co_return std::move(*failure);
    co_return std::move(reply->body);
  }
}

Task<Result<ApiReply>> ApiServer::SendOnce(const ApiRequest& request, Traffic traffic) {
  Semaphore::Permit permit;
  if (traffic != Traffic::kHeartbeat) {
    Share& share = shares_.at(static_cast<size_t>(traffic));
    permit = co_await share.in_flight.Acquire();
    if (const Duration wait = share.rate.Reserve(loop_.Now()); wait > 0s) co_await Sleep(loop_, wait);
  }
  const Duration limit = traffic == Traffic::kHeartbeat ? kHeartbeatTimeout : kRequestTimeout;
  auto reply = co_await WithTimeout(loop_, limit, client_.Send(request));
  if (!reply) co_return Error{"no answer in " + FormatDuration(limit)};
  co_return std::move(*reply);
}

Task<Status> ApiServer::Watch(std::string path, std::function<void(std::string_view, JsonView)> on_event) {
  Stream stream{std::move(on_event), reconnects_, loop_.Now()};
  const auto on_bytes = [this, &stream](std::string_view bytes) {
    stream.heard_at = loop_.Now();
    MarkReachable();
    stream.Take(bytes);
    if (!stream.outcome) streams_changed_.Notify();
  };
  const auto reply = co_await Unless(loop_, UntilBroken(stream), client_.Stream(path, on_bytes));
  if (stream.asked_wait > 0s) co_await Sleep(loop_, stream.asked_wait);
  if (!reply || !stream.outcome) co_return stream.outcome;
  Record({.path = std::move(path)}, *reply);
  if (const std::optional<Duration> wait = WaitAskedBy(*reply)) co_await Sleep(loop_, *wait);
  if (auto failure = FailureOf(*reply)) co_return std::move(*failure);
  co_return Status();
}

Task<> ApiServer::UntilBroken(const Stream& stream) {
  while (stream.outcome && stream.reconnects == reconnects_ && loop_.Now() < stream.heard_at + kSilenceLimit) {
    co_await streams_changed_.WaitUntil(stream.heard_at + kSilenceLimit);
  }
}

Task<> ApiServer::Pause(Duration delay) {
  const bool came_back = co_await came_back_.WaitFor(delay);
  // The rest of a second keeps a server that fails every other request from causing a spin.
  if (came_back) co_await Sleep(loop_, 200ms + loop_.Jitter(800ms));
}

void ApiServer::Reconnect() {
  client_.CloseIdleConnections();
  ++reconnects_;
  streams_changed_.Notify();
}

void ApiServer::Record(const ApiRequest& request, const Result<ApiReply>& reply) {
  ++counts_[{request.method, reply ? reply->status : 0}];
  const std::optional<Error> failure = FailureOf(reply);
  if (reply) {
    MarkReachable();
  } else if (std::exchange(reachable_, false)) {
    log::Warn("{}", failure->message);
  }
  const std::string what = request.method + " " + request.path.substr(0, request.path.find('?'));
  // Absence and conflicts are answers that callers expect.
  if (failure && failure->code != Code::kNotFound && failure->code != Code::kAlreadyExists) {
    last_error_ = what + ": " + failure->message;
    last_failed_ = what;
    last_failed_at_ = loop_.Now();
  } else if (what == last_failed_) {
    last_error_.clear();
  }
}

void ApiServer::MarkReachable() {
  ever_answered_ = true;
  if (std::exchange(reachable_, true)) return;
  log::Info("the API server answers");
  last_error_.clear();
  came_back_.Notify();
}

void ApiServer::WriteMetrics(MetricsWriter& out) const {
  out.Gauge("podloop_api_server_connected", "Whether the API server answered the last request.").Add(connected());
  const std::string host = client_.host();
  out.Counter("rest_client_requests_total", "Requests to the API server, by status code, host and method.");
  for (const auto& [key, count] : counts_) {
    const std::string code = key.second == 0 ? "<error>" : std::to_string(key.second);
    out.Add(count, {{"code", code}, {"host", host}, {"method", key.first}});
  }
  out.Histograms("rest_client_request_duration_seconds", "Time taken by a request other than a watch, waits included.");
  for (const auto& [method, durations] : durations_) out.Add(durations, {{"host", host}, {"verb", method}});
}

std::string CorePath(std::string_view ns, std::string_view resource, std::string_view name) {
  return fmt::format("/api/v1/namespaces/{}/{}{}{}", EscapeUrlPart(ns), resource, name.empty() ? "" : "/",
                     EscapeUrlPart(name));
}

}  // namespace podloop
