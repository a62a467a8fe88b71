#include "probes/transport/http_probe.h"

#include <fmt/core.h>

#include "base/net/http_client.h"
#include "base/net/socket.h"
#include "base/text.h"
#include "probes/transport/network_probe.h"

namespace podloop {
namespace {

constexpr size_t kMostBodyBytes = 10 << 10;
constexpr size_t kMostDetailBytes = 200;
// Waking for each answer costs a third of a probe's CPU, so routine probes collect theirs together.
constexpr Duration kCollectionStep = 50ms;

// An empty value takes the header away.
void DefaultHeader(HttpHeaders& headers, const char* name, std::string value) {
  const std::optional<std::string_view> given = FindHeader(headers, name);
  if (!given) headers.emplace_back(name, std::move(value));
  if (given == "") RemoveHeader(headers, name);
}

ProbeOutcome OutcomeOfResponse(const HttpResponse& response) {
  using enum ProbeOutcome::Kind;
  if (response.status / 100 == 2) return {};
  if (response.status / 100 == 3) return {kWarning, "Probe terminated redirects, Response body: " + response.body};
  const std::string_view body = Trim(response.body);
  return {.kind = kFailure,
          .message = fmt::format("HTTP probe failed with statuscode: {}", response.status),
          .detail = std::string(Trim(body.substr(0, std::min(body.find('\n'), kMostDetailBytes)))),
          .fault = {ProbeFault::Kind::kHttpStatus, response.status}};
}

struct CloseWithoutTimeWait {
  void operator()(HttpConnection* connection) const {
    connection->stream().SkipTimeWait();
    delete connection;
  }
};

}  // namespace

// A request on its way through redirects.
struct HttpProber::Visit {
  Url url;
  HttpHeaders headers;
  HttpResponse response{};  // Its status is 0 until the last answer's headers have come.
  bool unhurried = false;
  Duration unread{};

  Error Failure(const Error& cause) const {
    return Reworded(cause, fmt::format("Get \"{}\": {}", url.Text(), cause.message));
  }
};

Result<HttpProber::Visit> HttpProber::Plan(const ProbeRequest& request, std::string_view product) {
  const auto& action = std::get<HttpGetAction>(*request.handler);
  Result<HostPort> address = AddressOf(request, action.host, action.port);
  if (!address) return address.error();
  Visit visit{{action.https, std::move(address->host), address->port, RequestTarget(action.path)}, action.headers};
  if (FindHeader(visit.headers, "Host") == "") RemoveHeader(visit.headers, "Host");
  DefaultHeader(visit.headers, "User-Agent", UserAgent(product));
  DefaultHeader(visit.headers, "Accept", "*/*");
  DefaultHeader(visit.headers, "Connection", "close");
  return visit;
}

Task<ProbeOutcome> HttpProber::Probe(ProbeRequest request) {
  Result<Visit> visit = Plan(request, "kube-probe");
  if (!visit) co_return ProbeOutcome{ProbeOutcome::Kind::kError, visit.error().message};
  visit->unhurried = request.routine && !visit->url.https;
  bool overslept = false;
  const auto ended = co_await Unless(loop_, AwaitDeadline(loop_, request.timeout, overslept), Follow(*visit));
  if (ended && *ended) {
    ProbeOutcome outcome = OutcomeOfResponse(visit->response);
    outcome.unread = visit->unread;
    co_return outcome;
  }
  if (overslept) co_return OutcomeOfOversleeping();
  // As in the kubelet's DoHTTPProbe, trouble with the body is an error, whatever the status.
  if (visit->response.status != 0) {
    co_return ProbeOutcome{
        ProbeOutcome::Kind::kError,
        "reading the response body: " + (ended ? ended->error().message : "context deadline exceeded")};
  }
  co_return OutcomeOfError(visit->Failure(
      ended ? ended->error()
            : Error{"context deadline exceeded (Client.Timeout exceeded while awaiting headers)", Code::kTimeout}));
}

Task<Status> HttpProber::Hook(ProbeRequest request) {
  Result<Visit> visit = Plan(request, "kube-lifecycle");
  if (!visit) co_return visit.error();
  Status status = co_await Follow(*visit);
  if (status.Is(Code::kUnimplemented)) {
    visit->url.https = false;
    RemoveHeader(visit->headers, "Authorization");
    status = co_await Follow(*visit);
  }
  // Any answer means that the hook was delivered.
  co_return status || visit->response.status != 0 ? Status() : visit->Failure(status.error());
}

Task<Status> HttpProber::Follow(Visit& visit) {
  for (int redirects = 1;; ++redirects) {
    const Status got = co_await Get(visit);
    const std::optional<std::string_view> location = RedirectOf(visit.response);
    if (!location) co_return got;
    Result<Url> next = ResolveUrl(visit.url, *location);
    if (!next || next->host != visit.url.host) co_return got;
    // As in Go, a Host header follows a relative redirect only.
    if (ParseUrl(*location)) RemoveHeader(visit.headers, "Host");
    visit.url = std::move(*next);
    visit.response = {};
    if (redirects == kMostRedirects) co_return Error{fmt::format("stopped after {} redirects", kMostRedirects)};
  }
}

Task<Status> HttpProber::Get(Visit& visit) {
  if (visit.url.https && !tls_) {
    const Result<TlsContextPtr> made = TlsContext::ForClient({.verify = false});
    if (!made) co_return made.error();
    tls_ = *made;
  }
  Result<std::unique_ptr<HttpConnection>> opened =
      co_await HttpConnection::Open(loop_, {.url = visit.url, .tls = tls_});
  if (opened.Is(Code::kUnimplemented))
    co_return Error{"http: server gave HTTP response to HTTPS client", Code::kUnimplemented};
  if (!opened) co_return opened.error();
  const std::unique_ptr<HttpConnection, CloseWithoutTimeWait> connection(opened->release());
  const Status sent = co_await connection->WriteRequest({.target = visit.url.target, .headers = visit.headers});
  if (!sent) co_return sent;
  const bool unhurried = std::exchange(visit.unhurried, false);
  const TimePoint asked = loop_.Now();
  if (unhurried) co_await Sleep(loop_, kCollectionStep - asked.time_since_epoch() % kCollectionStep);
  Result<HttpResponse> response = co_await connection->ReadResponse();
  if (!response) co_return response.error();
  if (unhurried) visit.unread = std::min(SinceLastArrival(connection->stream()), loop_.Now() - asked);
  visit.response = std::move(*response);
  while (visit.response.body.size() < kMostBodyBytes) {
    const Result<std::string> piece = co_await connection->ReadSome();
    if (!piece) co_return piece.error();
    if (piece->empty()) break;
    visit.response.body.append(*piece, 0, kMostBodyBytes - visit.response.body.size());
  }
  co_return Status();
}

}  // namespace podloop
