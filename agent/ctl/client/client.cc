#include "agent/ctl/client/client.h"

#include <fmt/core.h>

namespace podloop::ctl {
namespace {

Error Unreachable(const std::string& socket, const Error& cause) {
  std::string message = fmt::format("cannot reach podloop: {}", cause.message);
  if (cause.code == Code::kDenied) {
    message = fmt::format("no right to podloop's socket, {}.\nIt is for root only: run the same command with `sudo`.",
                          socket);
  } else if (cause.code == Code::kNotFound || cause.code == Code::kUnavailable) {
    message = fmt::format(
        "podloop is not running: {} {}.\n"
        "Start it with `systemctl start podloop`; if it stops again, `journalctl -u podloop` and `podloopctl doctor` "
        "say why. If it listens elsewhere, pass --socket or set PODLOOP_SOCKET.",
        cause.code == Code::kNotFound ? "there is no socket at" : "nothing listens on", socket);
  }
  return {message, cause.code, Reason::kNoAgent};
}

Error BrokenOff(const Error& cause) {
  return {"the connection to podloop broke off: " + cause.message, cause.code, Reason::kBrokenOff};
}

Code CodeOfStatus(int status) {
  switch (status) {
    case 404: return Code::kNotFound;
    case 501: return Code::kUnimplemented;
    case 503: return Code::kUnavailable;
    default: return Code::kFailed;
  }
}

Error Refusal(int status, std::string_view body) {
  const Result<json::value> answer = ParseJson(body);
  const std::string message = answer ? JsonView(*answer)["error"].String() : "";
  return {message.empty() ? fmt::format("podloop answered with status {}", status) : message, CodeOfStatus(status)};
}

}  // namespace

Task<Result<HttpStream>> Client::Open(HttpRequest request) {
  const HttpOrigin origin{.url = {.host = "localhost"}, .unix_socket = socket_};
  auto connection = co_await HttpConnection::Open(loop_, origin);
  if (!connection) co_return Unreachable(socket_, connection.error());
  Result<HttpResponse> response = co_await (*connection)->Send(std::move(request));
  if (!response) co_return BrokenOff(response.error());
  if (response->status != 200 && response->status != 101) {
    const Result<std::string> body = co_await (*connection)->ReadAll(1 << 20);
    co_return Refusal(response->status, body ? *body : "");
  }
  HttpStream answer{std::move(*response), std::move(*connection)};
  co_return std::move(answer);
}

Task<Status> Client::Exchange(HttpRequest request, const Receiver& receive) {
  const Result<HttpStream> answer = co_await Open(std::move(request));
  if (!answer) co_return answer.error();
  for (const auto& [name, value] : answer->response.headers) {
    if (name == "Podloop-Note" && on_note) on_note(value);
  }
  for (;;) {
    const Result<std::string> piece = co_await answer->connection->ReadSome();
    if (!piece) co_return BrokenOff(piece.error());
    if (piece->empty()) co_return Status();
    receive(*piece);
  }
}

Status Client::Stream(HttpRequest request, const Receiver& receive, Limit limit) {
  if (!limit) return RunToEnd(loop_, Exchange(std::move(request), receive));
  const Outcome<Status> outcome = RunToEnd(loop_, WithTimeout(loop_, *limit, Exchange(std::move(request), receive)));
  if (outcome) return *outcome;
  return Error{fmt::format("podloop has not answered in {}. `systemctl restart podloop` leaves the pods running.",
                           FormatDuration(*limit)),
               Code::kTimeout, Reason::kTimedOut};
}

Result<json::value> Client::Call(HttpRequest request, Limit limit) {
  std::string body;
  const Status received = Stream(std::move(request), [&](std::string_view piece) { body += piece; }, limit);
  if (!received) return received.error();
  return ParseJson(body);
}

Status Client::StreamJsonLines(std::string target, const std::function<void(const json::value&)>& receive,
                               Limit limit) {
  std::string unread;
  const Receiver split = [&](std::string_view piece) {
    unread += piece;
    size_t begin = 0;
    for (size_t end = unread.find('\n'); end != std::string::npos; end = unread.find('\n', begin)) {
      if (const auto line = ParseJson(std::string_view(unread).substr(begin, end - begin))) receive(*line);
      begin = end + 1;
    }
    unread.erase(0, begin);
  };
  return Stream({.target = std::move(target)}, split, limit);
}

}  // namespace podloop::ctl
