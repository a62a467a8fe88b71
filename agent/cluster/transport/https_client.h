#pragma once

#include <functional>
#include <string>

#include "agent/cluster/client/api_client.h"
#include "agent/cluster/transport/credentials.h"
#include "base/net/http_client.h"

namespace podloop {

// Reaches the API server that a kubeconfig names. Its files are read again each minute and after a 401, and a plugin
// is run again when its credential runs out or is refused.
class HttpsApiClient final : public ApiClient {
 public:
  // `rotated_pem` is as for ReadCredentials. `on_new_identity` is called when open connections carry an old one.
  HttpsApiClient(UvLoop& loop, Kubeconfig config, std::string rotated_pem = "",
                 std::function<void()> on_new_identity = {});

  Task<Result<ApiReply>> Send(ApiRequest request) override;
  Task<Result<ApiReply>> Stream(std::string path, std::function<void(std::string_view)> on_bytes) override;
  void CloseIdleConnections() override { http_.DropConnections(); }
  std::string host() const override { return config_.server.Authority(); }

  void ReloadCredentials();
  const Url& server() const { return config_.server; }

 private:
  Task<> KeepCredentialsFresh();
  Status Use(ApiCredentials credentials);
  Task<Result<HttpRequest>> Prepare(ApiRequest request);
  Task<Result<ApiReply>> Receive(HttpRequest request, std::function<void(std::string_view)> on_bytes);
  ApiReply ReplyOf(HttpResponse response);

  UvLoop& loop_;
  Kubeconfig config_;
  std::string rotated_pem_;
  std::function<void()> on_new_identity_;
  Result<std::optional<Url>> proxy_;  // The kubeconfig's, or else the environment's.
  HttpClient http_;
  std::optional<Result<ApiCredentials>> credentials_;  // Nothing until the first attempt has ended.
  bool reload_asked_ = false;
  Condition reload_;
  Condition loaded_;
  TaskGroup tasks_;
};

}  // namespace podloop
