#include "agent/cluster/transport/https_client.h"

#include "base/log.h"
#include "base/net/proxy_rules.h"
#include "base/text.h"
#include "base/version.h"

namespace podloop {
namespace {

constexpr size_t kMaxReplyBytes = 64 << 20;
constexpr Duration kRereadPeriod = 1min;
constexpr Duration kShortestReload = 2s;

}  // namespace

HttpsApiClient::HttpsApiClient(UvLoop& loop, Kubeconfig config, std::string rotated_pem,
                               std::function<void()> on_new_identity)
    : loop_(loop),
      config_(std::move(config)),
      rotated_pem_(std::move(rotated_pem)),
      on_new_identity_(std::move(on_new_identity)),
      proxy_(config_.proxy ? config_.proxy : ProxyRules::FromEnvironment()(config_.server)),
      http_(loop,
            {.url = config_.server, .server_name = config_.server_name, .proxy = proxy_ ? *proxy_ : std::nullopt}),
      reload_(loop),
      loaded_(loop) {
  if (proxy_ && *proxy_) log::Info("the API server is reached through the proxy {}", (*proxy_)->Authority());
  tasks_.Spawn(KeepCredentialsFresh());
}

void HttpsApiClient::ReloadCredentials() {
  reload_asked_ = true;
  reload_.Notify();
}

Task<> HttpsApiClient::KeepCredentialsFresh() {
  for (;;) {
    reload_asked_ = false;
    Result<ApiCredentials> fresh = co_await ReadCredentials(loop_, config_, rotated_pem_);
    const Status used = fresh ? Use(std::move(*fresh)) : fresh.error();
    if (!used && credentials_ && *credentials_) {
      log::Warn("keeping the old credentials for the API server: {}", used.error().message);
    } else if (!used) {
      credentials_ = used.error();
    }
    loaded_.Notify();
    Duration wait = used ? kRereadPeriod : 10s;
    if (used && config_.plugin) {
      const std::optional<WallTime> expiry = (*credentials_)->expires_at;
      wait = expiry ? std::max<Duration>((*expiry - loop_.WallNow()) / 5 * 4, kShortestReload) : 24h;
    }
    const TimePoint due = loop_.Now() + wait;
    if (*credentials_) co_await Sleep(loop_, kShortestReload);  // Every request of a refused client asks for a reload.
    if (!reload_asked_) co_await reload_.WaitUntil(due);
  }
}

Status HttpsApiClient::Use(ApiCredentials credentials) {
  const TlsClientOptions* before = credentials_ && *credentials_ ? &(*credentials_)->tls : nullptr;
  const bool changed =
      before == nullptr || before->identity != credentials.tls.identity || before->ca != credentials.tls.ca;
  if (changed && config_.server.https) {
    const Result<TlsContextPtr> tls = TlsContext::ForClient(credentials.tls);
    if (!tls) return tls.error();
    http_.Reset(*tls);
  }
  credentials_ = std::move(credentials);
  if (changed && on_new_identity_) on_new_identity_();
  return {};
}

Task<Result<HttpRequest>> HttpsApiClient::Prepare(ApiRequest request) {
  if (!proxy_) co_return proxy_.error();
  while (!credentials_) co_await loaded_.Wait();
  if (!*credentials_) co_return credentials_->error();
  std::string_view prefix = config_.server.target;
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  // The part before the slash names the field manager, and the kubelet's fields are the ones that we own.
  HttpHeaders headers{{"Accept", "application/json"}, {"User-Agent", fmt::format("kubelet/{}", KubernetesVersion())}};
  if (!request.body.empty()) {
    headers.emplace_back("Content-Type",
                         request.method == "PATCH" ? "application/strategic-merge-patch+json" : "application/json");
  }
  // As in client-go, a secret is never sent in the clear.
  if (const std::string& secret = (*credentials_)->authorization; !secret.empty() && config_.server.https) {
    headers.emplace_back("Authorization", secret);
  }
  co_return HttpRequest{request.method, std::string(prefix) + request.path, std::move(headers),
                        std::move(request.body)};
}

ApiReply HttpsApiClient::ReplyOf(HttpResponse response) {
  if (response.status == 401) ReloadCredentials();
  ApiReply reply{response.status, std::move(response.body)};
  if (const auto seconds = ParseNumber<uint16_t>(FindHeader(response.headers, "Retry-After").value_or(""))) {
    reply.retry_after = Seconds(*seconds);
  }
  return reply;
}

Task<Result<ApiReply>> HttpsApiClient::Send(ApiRequest request) {
  std::function<void(std::string_view)> on_bytes = std::exchange(request.on_bytes, nullptr);
  Result<HttpRequest> prepared = co_await Prepare(std::move(request));
  if (!prepared) co_return prepared.error();
  if (on_bytes) co_return co_await Receive(std::move(*prepared), std::move(on_bytes));
  Result<HttpResponse> response = co_await http_.Fetch(std::move(*prepared), kMaxReplyBytes);
  if (!response) co_return response.error();
  co_return ReplyOf(std::move(*response));
}

Task<Result<ApiReply>> HttpsApiClient::Stream(std::string path, std::function<void(std::string_view)> on_bytes) {
  return Send({.path = std::move(path), .on_bytes = std::move(on_bytes)});
}

Task<Result<ApiReply>> HttpsApiClient::Receive(HttpRequest request, std::function<void(std::string_view)> on_bytes) {
  Result<HttpStream> stream = co_await http_.Open(std::move(request));
  if (!stream) co_return stream.error();
  if (stream->response.status != 200) {
    Result<std::string> body = co_await stream->connection->ReadAll(64 << 10);
    if (body) stream->response.body = std::move(*body);
    co_return ReplyOf(std::move(stream->response));
  }
  for (;;) {
    const Result<std::string> bytes = co_await stream->connection->ReadSome();
    if (!bytes) co_return bytes.error();
    if (bytes->empty()) co_return ApiReply();
    on_bytes(*bytes);
  }
}

}  // namespace podloop
