#include "agent/ctl/open_answer.h"

#include <fmt/core.h>

namespace podloop::ctl {

Task<Result<HttpStream>> OpenAnswer(Client& client, HttpRequest request) {
  const HttpOrigin origin{.url = {.host = "localhost"}, .unix_socket = client.socket()};
  auto connection = co_await HttpConnection::Open(client.loop(), origin);
  if (!connection) {
    co_return Error{"cannot reach podloop: " + connection.error().message, Code::kFailed, Reason::kNoAgent};
  }
  Result<HttpResponse> response = co_await (*connection)->Send(std::move(request));
  if (!response) {
    co_return Error{"the connection to podloop broke off: " + response.error().message, Code::kFailed,
                    Reason::kBrokenOff};
  }
  const int status = response->status;
  if (status == 200 || status == 101) {
    HttpStream answer{std::move(*response), std::move(*connection)};
    co_return std::move(answer);
  }
  const Result<std::string> body = co_await (*connection)->ReadAll(1 << 20);
  const Result<json::value> refusal = ParseJson(body ? *body : "");
  const std::string message = refusal ? JsonView(*refusal)["error"].String() : "";
  const Code code = status == 404   ? Code::kNotFound
                    : status == 501 ? Code::kUnimplemented
                    : status == 503 ? Code::kUnavailable
                                    : Code::kFailed;
  co_return Error{message.empty() ? fmt::format("podloop answered with status {}", status) : message, code};
}

Error Explained(Client& client, const Error& error) {
  if (error.reason != Reason::kNoAgent) return error;
  const Result<json::value> again = client.Get("/v1/node");
  return again ? error : again.error();
}

}  // namespace podloop::ctl
