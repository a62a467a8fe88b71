#include "agent/cluster/transport/credentials.h"

#include "agent/cluster/transport/pki.h"
#include "base/loop/async.h"
#include "base/process/command.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kPluginTimeout = 30s;
constexpr size_t kMaxPluginOutput = 1 << 20;

Task<Result<ApiCredentials>> AskPlugin(UvLoop& loop, CredentialPlugin plugin, ApiCredentials credentials) {
  const auto failure = [&](const std::string& why) {
    return Error{"credential plugin " + plugin.command.front() + ": " + why};
  };
  // Its standard error goes to the agent's log, as under the kubelet.
  Command command{.arguments = plugin.command,
                  .environment = plugin.environment,
                  .timeout = kPluginTimeout,
                  .max_output_bytes = kMaxPluginOutput};
  const Result<CommandExit> ended = co_await RunCommand(loop, std::move(command));
  if (!ended) co_return failure(ended.error().message);
  if (!ended->Succeeded()) co_return failure(Describe(*ended));
  const Result<json::value> parsed = ParseJson(ended->output);
  const JsonView status = parsed ? JsonView(*parsed)["status"] : JsonView();
  if (!status["token"] && !status["clientCertificateData"]) {
    co_return failure("it printed no ExecCredential with a status");
  }
  if (status["token"]) credentials.authorization = "Bearer " + status["token"].String();
  credentials.tls.identity = {status["clientCertificateData"].String(), status["clientKeyData"].String()};
  credentials.expires_at = ParseTime(status["expirationTimestamp"].Text());
  co_return credentials;
}

Result<ApiCredentials> ReadStoredCredentials(const Kubeconfig& config, const std::string& rotated_pem, WallTime now) {
  const Result<std::string> authority = config.authority.Read();
  if (!authority) return authority.error();
  if (authority->empty() && !config.authority.empty()) return Error{config.authority.path + " is empty"};
  const Result<std::string> token = config.token.Read();
  if (!token) return token.error();
  const Result<KeyPair> rotated = ReadPemFile(rotated_pem);
  const Result<KeyPair> identity = rotated && IsUnexpired(*rotated, now) ? rotated : ReadIdentity(config);
  if (!identity) return identity.error();

  ApiCredentials credentials{.tls = {.verify = !config.insecure, .ca = *authority, .identity = *identity}};
  if (!Trim(*token).empty()) {
    credentials.authorization = "Bearer " + std::string(Trim(*token));
  } else if (!config.basic_auth.empty()) {
    credentials.authorization = "Basic " + EncodeBase64(config.basic_auth);
  }
  return credentials;
}

}  // namespace

Result<KeyPair> ReadIdentity(const Kubeconfig& config) {
  Result<std::string> certificate = config.certificate.Read();
  if (!certificate) return Error{"no client certificate: " + certificate.error().message};
  Result<std::string> key = config.key.Read();
  if (!key) return Error{"no client key: " + key.error().message};
  return KeyPair{std::move(*certificate), std::move(*key)};
}

Task<Result<ApiCredentials>> ReadCredentials(UvLoop& loop, Kubeconfig config, std::string rotated_pem) {
  auto read = [config, rotated_pem, now = loop.WallNow()] { return ReadStoredCredentials(config, rotated_pem, now); };
  Result<ApiCredentials> stored = co_await Offload(loop, std::move(read));
  if (!stored || !config.plugin || !stored->authorization.empty() || stored->tls.identity != KeyPair())
    co_return stored;
  co_return co_await AskPlugin(loop, std::move(*config.plugin), std::move(*stored));
}

}  // namespace podloop
