#include "agent/server/container_streams.h"

#include <fmt/core.h>

#include "agent/server/route_helpers.h"
#include "base/net/upgrade.h"
#include "base/text.h"

namespace podloop {
namespace {

using StreamKind = cri::StreamRequest::Kind;

constexpr Duration kUpgradeTime = 30s;
constexpr Duration kLastBytesTime = 30s;

Result<cri::StreamRequest> ReadStreamOptions(StreamKind kind, const Query& query) {
  cri::StreamRequest request{.kind = kind};
  if (kind == StreamKind::kPortForward) {
    for (const std::string& list : query.All("port")) {
      for (const std::string_view text : Split(list, ',')) {
        request.ports.push_back(ParseNumber<uint16_t>(text).value_or(0));
        if (request.ports.back() == 0) return Error{"a port must be from 1 to 65535", Code::kInvalid};
      }
    }
    return request;
  }
  request.command = query.All("command");
  request.tty = query.Get("tty") == "1";
  request.input = query.Get("input") == "1";
  request.output = query.Get("output") == "1";
  request.error = query.Get("error") == "1" && !request.tty;
  if (!request.input && !request.output && !request.error) {
    return Error{"you must specify at least 1 of stdin, stdout, stderr", Code::kInvalid};
  }
  return request;
}

// Fills in the sandbox or the container that the path names.
Status FindStreamTarget(cri::StreamRequest& request, const PodDirectory& pods, const std::vector<std::string>& path) {
  const size_t parts = request.kind == StreamKind::kPortForward ? 3 : 4;
  if (path.size() != parts && path.size() != parts + 1) return Error{"404 page not found", Code::kNotFound};
  const std::optional<PodView> view = FindNamedPod(pods, path[1], path[2], path.size() > parts ? path[3] : "");
  if (!view) return Error{"pod does not exist", Code::kNotFound};
  const ObservedPod* const observed = view->observed;
  if (request.kind == StreamKind::kPortForward) {
    if (observed == nullptr || observed->sandboxes.empty() || !observed->sandboxes[0].ready) {
      return Error{"the pod is not running", Code::kNotFound};
    }
    request.sandbox = observed->sandboxes[0].id;
    return {};
  }
  const Instance* const instance = observed != nullptr ? observed->Newest(path.back()) : nullptr;
  if (instance == nullptr || instance->state != InstanceState::kRunning) {
    return Error{fmt::format("container not found (\"{}\")", path.back()), Code::kNotFound};
  }
  request.container = instance->id;
  return {};
}

}  // namespace

std::optional<StreamKind> StreamKindOf(std::string_view first_segment) {
  if (first_segment == "exec") return StreamKind::kExec;
  if (first_segment == "attach") return StreamKind::kAttach;
  if (first_segment == "portForward") return StreamKind::kPortForward;
  return std::nullopt;
}

Task<> ServeStream(UvLoop& loop, const PodDirectory& pods, StreamOpener open, StreamKind kind, HttpExchange& exchange) {
  const auto refuse = [&exchange](int status, const std::string& why) { exchange.Respond(status, why + "\n"); };
  const HttpRequest& asked = exchange.request();
  if (asked.method != "GET" && asked.method != "POST") co_return refuse(405, "405: Method Not Allowed");
  Result<cri::StreamRequest> request = ReadStreamOptions(kind, exchange.query());
  if (!request) co_return refuse(400, request.error().message);
  const Status found = FindStreamTarget(*request, pods, exchange.segments());
  if (!found) co_return refuse(404, found.error().message);
  if (!FindHeader(asked.headers, "Upgrade")) co_return refuse(500, "Upgrade request required");

  const Result<std::string> url = co_await open(std::move(*request));
  if (!url) co_return refuse(url.Is(Code::kNotFound) ? 404 : 500, url.error().message);
  auto backend = co_await WithTimeout(loop, kUpgradeTime, RelayUpgrade(loop, *url, exchange));
  if (!backend || !*backend) {
    co_return refuse(500, "error dialing backend: " + (backend ? backend->error().message : "timed out"));
  }
  const HttpResponse& answer = (*backend)->response;
  if (answer.status >= 400) co_return exchange.Respond(answer.status, answer.body);
  if (answer.status != 101) co_return refuse(500, fmt::format("the runtime answered {}, not 101", answer.status));
  co_await JoinUpgraded(loop, **backend, exchange);
  (*backend)->connection.reset();
  co_await WithTimeout(loop, kLastBytesTime, exchange.stream().Linger());
}

}  // namespace podloop
