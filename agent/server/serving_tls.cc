#include "agent/server/serving_tls.h"

#include "base/log.h"
#include "base/net/certificates.h"

namespace podloop {
namespace {

constexpr Duration kTlsFreshness = 10s;
// With a context in hand, a slow disk holds a caller up no longer than this.
constexpr Duration kRefreshPatience = 1s;

Result<KeyPair> ReadKeyPair(const std::string& certificate_path, const std::string& key_path) {
  Result<std::string> certificate = ReadFile(certificate_path);
  if (!certificate) return certificate.error();
  Result<std::string> key = ReadFile(key_path);
  if (!key) return key.error();
  return KeyPair{std::move(*certificate), std::move(*key)};
}

// The kubelet's form: a throw-away CA signs one certificate for the node's name, and follows it in the file.
Result<KeyPair> MakeSelfSigned(const std::string& host, WallTime now) {
  const time_t stamp = std::chrono::system_clock::to_time_t(now);
  CertificatePlan plan{.use = CertificatePlan::Use::kAuthority,
                       .subject = {fmt::format("{}-ca@{}", host, stamp)},
                       .host = host,
                       .not_before = now - 1h,
                       .lifetime = 365 * 24h,
                       .rsa = true};
  const Result<KeyPair> authority = IssueCertificate(plan);
  if (!authority) return authority.error();
  plan.use = CertificatePlan::Use::kServer;
  plan.subject = {fmt::format("{}@{}", host, stamp)};
  Result<KeyPair> pair = IssueCertificate(plan, &*authority);
  if (pair) pair->certificate += authority->certificate;
  return pair;
}

Result<KeyPair> LoadOrMakeSelfSigned(const std::string& folder, const std::string& host, WallTime now) {
  const std::string certificate_path = folder + "/kubelet.crt";
  const std::string key_path = folder + "/kubelet.key";
  if (Result<KeyPair> kept = ReadKeyPair(certificate_path, key_path); !kept.Is(Code::kNotFound)) return kept;
  Result<KeyPair> pair = MakeSelfSigned(host, now);
  if (!pair) return pair;
  Status saved = MakeFolders(folder, 0755);
  if (saved) saved = WriteFileDurably(key_path, pair->key, 0600);
  if (saved) saved = WriteFileDurably(certificate_path, pair->certificate, 0644);
  if (!saved) log::Warn("the serving certificate is kept in memory only: {}", saved.error().message);
  return pair;
}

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

ServingTls::ServingTls(Loop& loop, const Settings& settings, std::function<std::optional<KeyPair>()> issued)
    : loop_(loop), settings_(settings), issued_(std::move(issued)), refreshed_(loop) {}

Task<Result<TlsContextPtr>> ServingTls::Current() {
  if (refreshing_.empty() && (!context_ || loop_.Now() >= fresh_until_)) refreshing_.Spawn(Refresh());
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
  if (!self_signed_) {
    const Result<KeyPair> pair =
        co_await Offload(loop_, [folder = settings_.cluster.cert_dir, host = settings_.node.name,
                                 now = loop_.WallNow()] { return LoadOrMakeSelfSigned(folder, host, now); });
    if (!pair) co_return pair;
    self_signed_ = *pair;
  }
  co_return *self_signed_;
}

Task<Status> ServingTls::Load() {
  const SecureServerSettings& secure = settings_.secure_server;
  Result<KeyPair> identity = co_await Identity();
  if (!identity) co_return identity.error();
  TlsServerOptions options{.identity = std::move(*identity),
                           .tls13_only = secure.tls_min_version == "VersionTLS13",
                           .cipher_suites = secure.tls_cipher_suites};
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
