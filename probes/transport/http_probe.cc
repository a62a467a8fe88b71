#include "probes/transport/http_probe.h"

#include <fmt/core.h>

#include <cerrno>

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

bool IsPassing(int status) { return status >= 200 && status < 400; }

// Go sends these from fields of its own, so only the first of each.
void DropRepeats(HttpHeaders& headers) {
  bool has_host = false;
  bool has_agent = false;
  std::erase_if(headers, [&](const auto& header) {
    return (EqualsIgnoringCase(header.first, "Host") && std::exchange(has_host, true)) ||
           (EqualsIgnoringCase(header.first, "User-Agent") && std::exchange(has_agent, true));
  });
}

// Where the response leads, if it is a redirect that a probe follows.
std::optional<Url> LocalRedirect(const Url& from, const HttpResponse& response) {
  const std::optional<std::string_view> location = RedirectOf(response);
  if (!location) return std::nullopt;
  Result<Url> next = ResolveUrl(from, *location);
  return next && next->host == from.host ? std::optional(std::move(*next)) : std::nullopt;
}

// A shell one-liner answers without reading the request, so its close is a reset.
bool EndsBody(const Error& error, const HttpResponse& response) {
  return error.system_number == ECONNRESET && !FindHeader(response.headers, "Content-Length") &&
         !FindHeader(response.headers, "Transfer-Encoding");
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
  HttpResponse response{};
  bool answered = false;  // The last answer's headers have come.
  bool unhurried = false;
  Duration unread{};
  std::optional<Url> next{};

  Error Failure(const Error& cause) const {
    return Reworded(cause, fmt::format("Get \"{}\": {}", url.PublicText(), cause.message));
  }
};

Result<HttpProber::Visit> HttpProber::Plan(const ProbeRequest& request, std::string_view product) {
  const auto& action = std::get<HttpGetAction>(*request.handler);
  Result<HostPort> address = AddressOf(request, action.host, action.port);
  if (!address) return address.error();
  Visit visit{ParseProbePath(action.path), action.headers};
  visit.url.https = action.https;
  visit.url.host = std::move(address->host);
  visit.url.port = address->port;
  DropRepeats(visit.headers);
  if (FindHeader(visit.headers, "Host") == "") RemoveHeader(visit.headers, "Host");
  DefaultHeader(visit.headers, "User-Agent", UserAgent(product));
  DefaultHeader(visit.headers, "Accept", "*/*");
  DefaultHeader(visit.headers, "Connection", "close");
  return visit;
}

Task<ProbeOutcome> HttpProber::Probe(ProbeRequest request) {
  Result<Visit> visit = Plan(request, "kube-probe");
  if (!visit) co_return OutcomeOfNoAddress(visit.error());
  visit->unhurried = request.routine && !visit->url.https;
  bool overslept = false;
  const auto ended = co_await Unless(loop_, AwaitDeadline(loop_, request.timeout, overslept), Follow(*visit));
  const int status = visit->response.status;
  if (ended && *ended && status / 100 == 2) co_return ProbeOutcome{.unread = visit->unread};
  // A failing status is a failure whatever follows it.
  if ((ended && *ended) || (visit->answered && !IsPassing(status))) {
    ProbeOutcome outcome = co_await Judge(request, std::move(visit->response));
    outcome.unread = visit->unread;
    co_return outcome;
  }
  if (overslept) co_return OutcomeOfOversleeping();
  if (visit->answered) {
    co_return ProbeOutcome{
        .kind = ProbeOutcome::Kind::kError,
        .message = "reading the response body: " + (ended ? ended->error().message : "context deadline exceeded"),
        .blame = ProbeBlame::kBody};
  }
  co_return OutcomeOfError(visit->Failure(
      ended ? ended->error()
            : Error{"context deadline exceeded (Client.Timeout exceeded while awaiting headers)", Code::kTimeout}));
}

Task<ProbeOutcome> HttpProber::Judge(const ProbeRequest& request, HttpResponse response) {
  using enum ProbeOutcome::Kind;
  const std::string said = co_await Shown(loop_, runner_, request, std::string(Trim(response.body)));
  if (IsPassing(response.status))
    co_return ProbeOutcome{kWarning, "Probe terminated redirects, Response body: " + said};
  co_return ProbeOutcome{.kind = kFailure,
                         .message = fmt::format("HTTP probe failed with statuscode: {}", response.status),
                         .detail = std::string(Trim(said.substr(0, std::min(said.find('\n'), kMostDetailBytes)))),
                         .fault = {ProbeFault::Kind::kHttpStatus, response.status}};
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
  co_return status || visit->answered ? Status() : visit->Failure(status.error());
}

Task<Status> HttpProber::Follow(Visit& visit) {
  for (int redirects = 1;; ++redirects) {
    const Status got = co_await Get(visit);
    if (!visit.next) co_return got;
    // As in Go, a Host header follows a relative redirect only.
    if (ParseUrl(*RedirectOf(visit.response))) RemoveHeader(visit.headers, "Host");
    visit.url = *std::exchange(visit.next, std::nullopt);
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
  visit.next = LocalRedirect(visit.url, visit.response);
  visit.answered = !visit.next;
  while (visit.answered && visit.response.body.size() < kMostBodyBytes) {
    const Result<std::string> piece = co_await connection->ReadSome();
    if (!piece) co_return EndsBody(piece.error(), visit.response) ? Status() : piece.error();
    if (piece->empty()) break;
    visit.response.body.append(*piece, 0, kMostBodyBytes - visit.response.body.size());
  }
  co_return Status();
}

}  // namespace podloop
