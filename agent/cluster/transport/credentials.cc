#include "agent/cluster/transport/credentials.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "agent/cluster/transport/pki.h"
#include "base/files.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kPluginTimeout = 30s;
constexpr size_t kMaxPluginOutput = 1 << 20;

std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Result<pid_t> SpawnPlugin(CredentialPlugin plugin, int output) {
  std::vector<std::string>& environment = plugin.environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const std::string_view name = inherited.substr(0, inherited.find('=') + 1);
    const auto same_name = [&](const std::string& own) { return own.starts_with(name); };
    if (std::ranges::none_of(environment, same_name)) environment.emplace_back(inherited);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  pid_t pid = 0;
  const int failure = posix_spawnp(&pid, plugin.command.front().c_str(), &actions, nullptr,
                                   NullTerminated(plugin.command).data(), NullTerminated(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return SystemError("cannot run it", failure);
  return pid;
}

std::string ReadUntil(int fd, TimePoint deadline) {
  std::string output;
  std::array<char, 4096> buffer{};
  while (output.size() <= kMaxPluginOutput && std::chrono::steady_clock::now() < deadline) {
    pollfd readable{.fd = fd, .events = POLLIN, .revents = 0};
    if (poll(&readable, 1, /*timeout=*/500) <= 0) continue;
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count <= 0) break;
    output.append(buffer.data(), count);
  }
  return output;
}

// Its standard error goes to the agent's log, as under the kubelet.
Result<std::string> OutputOf(const CredentialPlugin& plugin) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("pipe", errno);
  UniqueFd reader(ends[0]);
  const Result<pid_t> pid = SpawnPlugin(plugin, UniqueFd(ends[1]).get());
  if (!pid) return pid.error();
  const TimePoint deadline = std::chrono::steady_clock::now() + kPluginTimeout;
  std::string output = ReadUntil(reader.get(), deadline);
  int status = 0;
  while (waitpid(*pid, &status, WNOHANG) == 0) {
    if (output.size() > kMaxPluginOutput || std::chrono::steady_clock::now() >= deadline) {
      kill(*pid, SIGKILL);
      waitpid(*pid, &status, 0);
      return Error{output.size() > kMaxPluginOutput ? "it printed more than 1 MiB" : "it did not end in 30 s"};
    }
    std::this_thread::sleep_for(5ms);
  }
  if (WIFSIGNALED(status)) return Error{fmt::format("it was ended by signal {}", WTERMSIG(status))};
  if (WEXITSTATUS(status) != 0) return Error{fmt::format("it exited with status {}", WEXITSTATUS(status))};
  return output;
}

Status AskPlugin(const CredentialPlugin& plugin, ApiCredentials& credentials) {
  const auto failure = [&](const std::string& why) {
    return Error{"credential plugin " + plugin.command.front() + ": " + why};
  };
  const Result<std::string> output = OutputOf(plugin);
  if (!output) return failure(output.error().message);
  const Result<json::value> parsed = ParseJson(*output);
  const JsonView status = parsed ? JsonView(*parsed)["status"] : JsonView();
  if (!status["token"] && !status["clientCertificateData"])
    return failure("it printed no ExecCredential with a status");
  if (status["token"]) credentials.authorization = "Bearer " + status["token"].String();
  credentials.tls.identity = {status["clientCertificateData"].String(), status["clientKeyData"].String()};
  credentials.expires_at = ParseTime(status["expirationTimestamp"].Text());
  return {};
}

}  // namespace

Result<KeyPair> ReadIdentity(const Kubeconfig& config) {
  Result<std::string> certificate = config.certificate.Read();
  if (!certificate) return Error{"no client certificate: " + certificate.error().message};
  Result<std::string> key = config.key.Read();
  if (!key) return Error{"no client key: " + key.error().message};
  return KeyPair{std::move(*certificate), std::move(*key)};
}

Result<ApiCredentials> ReadCredentials(const Kubeconfig& config, const std::string& rotated_pem, WallTime now) {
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
  } else if (config.plugin && *identity == KeyPair()) {
    if (const Status asked = AskPlugin(*config.plugin, credentials); !asked) return asked.error();
  }
  return credentials;
}

}  // namespace podloop
