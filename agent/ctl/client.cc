#include "agent/ctl/client.h"

#include <fmt/core.h>

#include "base/net/http_client.h"

namespace podloop::ctl {

Error Client::Unreachable(const Error& cause) const {
  std::string message = fmt::format("cannot reach podloop: {}", cause.message);
  if (cause.code == Code::kDenied) {
    message = fmt::format("no right to podloop's socket, {}.\nIt is for root only: run the same command with `sudo`.",
                          socket_);
  } else if (cause.code == Code::kNotFound || cause.code == Code::kUnavailable) {
    message = fmt::format(
        "podloop is not running: {} {}.\n"
        "Start it with `systemctl start podloop`; if it stops again, `journalctl -u podloop` and `podloopctl doctor` "
        "say why. If it listens elsewhere, pass --socket or set PODLOOP_SOCKET.",
        cause.code == Code::kNotFound ? "there is no socket at" : "nothing listens on", socket_);
  }
  return {message, cause.code, Reason::kNoAgent};
}

Task<Status> Client::Exchange(HttpRequest request, const Receiver& receive) {
  const auto broken_off = [](const Error& cause) {
    return Error{"the connection to podloop broke off: " + cause.message, cause.code, Reason::kBrokenOff};
  };
  const auto connection = co_await HttpConnection::Open(loop_, {.url = {.host = "localhost"}, .unix_socket = socket_});
  if (!connection) co_return Unreachable(connection.error());
  const Result<HttpResponse> response = co_await (*connection)->Send(std::move(request));
  if (!response) co_return broken_off(response.error());
  if (response->status != 200) {
    const Result<std::string> body = co_await (*connection)->ReadAll(1 << 20);
    const Result<json::value> answer = ParseJson(body ? *body : "");
    const std::string message = answer ? JsonView(*answer)["error"].String() : "";
    co_return Error{message.empty() ? fmt::format("podloop answered with status {}", response->status) : message};
  }
  for (const auto& [name, value] : response->headers) {
    if (name == "Podloop-Note" && on_note) on_note(value);
  }
  for (;;) {
    const Result<std::string> piece = co_await (*connection)->ReadSome();
    if (!piece) co_return broken_off(piece.error());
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
