#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/loop/task.h"
#include "base/result.h"
#include "base/time.h"

namespace podloop {

struct ApiRequest {
  std::string method = "GET";  // A PATCH is always a strategic merge patch.
  std::string path;            // With its query.
  std::string body{};          // JSON.
  // For a long answer. If the status is 200, the client may pass the body here as it arrives, and not in the reply.
  std::function<void(std::string_view)> on_bytes{};
};

struct ApiReply {
  int status = 200;
  std::string body{};
  std::optional<Seconds> retry_after{};
};

// Carries requests to the API server: over HTTPS in the agent, in process in tests. An error means that no answer
// came. Neither call has a deadline; cancelling the task abandons the request.
class ApiClient {
 public:
  virtual ~ApiClient() = default;

  virtual Task<Result<ApiReply>> Send(ApiRequest request) = 0;
  // A GET whose body, if the status is 200, goes to `on_bytes` as it arrives.
  virtual Task<Result<ApiReply>> Stream(std::string path, std::function<void(std::string_view)> on_bytes) = 0;
  virtual void CloseIdleConnections() = 0;
  // The server, as metrics name it.
  virtual std::string host() const { return ""; }
};

}  // namespace podloop
