#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>

#include "agent/cluster/client/api_client.h"
#include "agent/cluster/client/pacing.h"
#include "base/json.h"
#include "base/loop/async.h"
#include "base/metrics.h"

namespace podloop {

// The API server as the node's parts see it: JSON in and out, deadlines, rate limits, and whether it is there.
//
// Errors: kUnavailable for no answer, 429 and 502 to 504; kNotFound 404; kAlreadyExists 409; kDenied 401 and 403;
// kInvalid 400, 410 and 422; kFailed for the rest.
class ApiServer {
 public:
  // Heartbeats wait for nothing else. The other kinds each have a rate limit of their own, so that a noisy pod cannot
  // hold up the statuses, nor a caller with made-up tokens those who are known at the HTTPS port.
  enum class Traffic { kMain, kEvents, kTokenReviews, kAccessReviews, kHeartbeat };
  using Answer = Result<json::value>;

  explicit ApiServer(Loop& loop, ApiClient& client, RateLimit main = RateLimit::PerSecond(50, 100),
                     RateLimit events = RateLimit::PerSecond(50, 100));

  Task<Answer> Call(ApiRequest request, Traffic traffic);
  Task<Answer> Get(std::string path, Traffic traffic = Traffic::kMain);
  Task<Answer> Send(std::string method, std::string path, const json::value& body, Traffic traffic = Traffic::kMain);
  // A list of any length, whose items go to `on_item` as they arrive. The answer is the list without them.
  Task<Answer> GetItems(std::string path, std::function<void(JsonView)> on_item);
  // Succeeds if the watch can be taken up again where it ended.
  Task<Status> Watch(std::string path, std::function<void(std::string_view type, JsonView object)> on_event);

  // Sleeps before a retry, but not for long after the server has come back.
  Task<> Pause(Duration delay);
  // Cuts each Pause() short, as the server's return does.
  void RetrySoon() { came_back_.Notify(); }
  // Ends every watch and idle connection: they may be dead, or carry an old certificate.
  void Reconnect();

  Loop& loop() const { return loop_; }
  // False from a request that got no answer until one that did.
  bool reachable() const { return reachable_; }
  bool connected() const { return reachable_ && ever_answered_; }
  // Empty once that request has succeeded, or is no longer being tried.
  std::string last_error() const { return loop_.Now() < last_failed_at_ + 2min ? last_error_ : ""; }
  void WriteMetrics(MetricsWriter& out) const;

 private:
  struct Stream;
  struct Share {
    RateLimit rate;
    Semaphore in_flight;  // Each request in flight is a TLS connection.
  };
  // The body of a successful answer.
  Task<Result<std::string>> Exchange(ApiRequest request, Traffic traffic);
  Task<Result<ApiReply>> SendOnce(const ApiRequest& request, Traffic traffic);
  Task<> UntilBroken(const Stream& stream);
  void Record(const ApiRequest& request, const Result<ApiReply>& reply);
  void MarkReachable();

  Loop& loop_;
  ApiClient& client_;
  std::array<Share, 4> shares_;  // By Traffic.
  Condition came_back_;
  Condition streams_changed_;
  uint64_t reconnects_ = 0;
  bool reachable_ = true;
  bool ever_answered_ = false;
  std::string last_error_;
  TimePoint last_failed_at_;
  std::string last_failed_;                                 // The method and resource that `last_error_` is about.
  std::map<std::pair<std::string, int>, uint64_t> counts_;  // By method and status; 0 for no answer.
  std::map<std::string, Histogram> durations_;              // By method.
};

// /api/v1/namespaces/<ns>/<resource>[/<name>]
std::string CorePath(std::string_view ns, std::string_view resource, std::string_view name = "");

}  // namespace podloop
