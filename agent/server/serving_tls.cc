#include "agent/server/serving_tls.h"

#include "agent/server/self_signed.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kTlsFreshness = 10s;
constexpr Duration kSelfSignedFreshness = 1h;
// With a context in hand, a slow disk holds a caller up no longer than this.
constexpr Duration kRefreshPatience = 1s;

}  // namespace

Status CheckTlsFiles(const SecureServerSettings& settings) {
  for (const auto& [field, path] :
       {std::pair("tlsCertFile", settings.cert_file), std::pair("tlsPrivateKeyFile", settings.key_file),
        std::pair("authentication.x509.clientCAFile", settings.client_ca_file)}) {
    if (path.empty()) continue;
    const Result<std::string> text = ReadFile(path);
    if (!text) return Error{fmt::format("{}: {}", field, text.error().message), text.error().code};
    if (text->find("-----BEGIN ") == std::string::npos) {
      return Error{fmt::format("{}: {} is not in PEM form", field, path), Code::kInvalid};
    }
  }
  return {};
}

ServingTls::ServingTls(Loop& loop, const Settings& settings, std::function<std::optional<KeyPair>()> issued,
                       std::function<std::vector<std::string>()> hosts)
    : loop_(loop), settings_(settings), issued_(std::move(issued)), hosts_(std::move(hosts)), refreshed_(loop) {}

Task<Result<TlsContextPtr>> ServingTls::Current() {
  const bool moved = self_signed_ && problem_.message.empty() && hosts_ && hosts_() != self_signed_hosts_;
  if (refreshing_.empty() && (!context_ || moved || loop_.Now() >= fresh_until_)) refreshing_.Spawn(Refresh());
  if (!refreshing_.empty()) co_await (context_ ? refreshed_.WaitFor(kRefreshPatience) : refreshed_.Wait());
  if (!context_) co_return problem_;
  co_return context_;
}

Task<> ServingTls::Refresh() {
  const Status loaded = co_await Load();
  if (!loaded && loaded.error() != problem_) log::Error("the HTTPS port's certificates: {}", loaded.error().message);
  problem_ = loaded ? Error() : loaded.error();
  fresh_until_ = loop_.Now() + kTlsFreshness;
  refreshed_.Notify();
}

Task<Result<KeyPair>> ServingTls::Identity() {
  const SecureServerSettings& secure = settings_.secure_server;
  if (!secure.cert_file.empty()) {
    co_return co_await Offload(
        loop_, [certificate = secure.cert_file, key = secure.key_file] { return ReadKeyPair(certificate, key); });
  }
  if (secure.bootstrap_serving_certificate && issued_) {
    if (std::optional<KeyPair> pair = issued_()) co_return std::move(*pair);
    co_return Error{"the cluster has not issued a serving certificate; approve the node's CSR"};
  }
  const std::vector<std::string> hosts = hosts_ ? hosts_() : std::vector<std::string>();
  if (!self_signed_ || hosts != self_signed_hosts_ || loop_.Now() >= self_signed_until_) {
    const Result<KeyPair> pair =
        co_await Offload(loop_, [folder = settings_.cluster.cert_dir, name = settings_.node.name, hosts,
                                 now = loop_.WallNow()] { return LoadOrMakeSelfSigned(folder, name, hosts, now); });
    if (!pair) co_return pair;
    self_signed_ = *pair;
    self_signed_hosts_ = hosts;
    self_signed_until_ = loop_.Now() + kSelfSignedFreshness;
  }
  co_return *self_signed_;
}

Task<Status> ServingTls::Load() {
  const SecureServerSettings& secure = settings_.secure_server;
  Result<KeyPair> identity = co_await Identity();
  if (!identity) co_return identity.error();
  TlsServerOptions options{.identity = std::move(*identity),
                           .tls13_only = secure.tls_min_version == "VersionTLS13",
                           .cipher_suites = secure.tls_cipher_suites,
                           .curves = secure.tls_curves};
  if (!secure.client_ca_file.empty()) {
    Result<std::string> ca = co_await Offload(loop_, [path = secure.client_ca_file] { return ReadFile(path); });
    if (!ca) co_return ca.error();
    if (ca->empty()) co_return Error{secure.client_ca_file + " is empty"};
    options.client_ca = std::move(*ca);
  }
  if (context_ && options == options_) co_return Status();
  const Result<TlsContextPtr> context = co_await Offload(loop_, [options] { return TlsContext::ForServer(options); });
  if (!context) co_return context.error();
  context_ = *context;
  options_ = std::move(options);
  co_return Status();
}

}  // namespace podloop
