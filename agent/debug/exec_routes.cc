#include <fmt/core.h>

#include <csignal>

#include "agent/debug/container_runs.h"
#include "agent/debug/exec_leash.h"
#include "base/net/upgrade.h"
#include "base/text.h"

namespace podloop::debug {
namespace {

constexpr Duration kExecSetUpTime = 30s;
constexpr Duration kExecLastBytesTime = 30s;
constexpr std::string_view kInputAtRisk =
    "the command was not run: containerd cuts off the input of a command that closes its output, and still reports "
    "success. To prevent that, podloop needs `env` in the container, and an sh or bash that hands on all of its "
    "variables.\nIf this command keeps its output open until it has read all, pass `--may-cut-input`.";

Result<Runs> RunningTarget(const Request& request) {
  const Result<PodName> name = request.Target();
  if (!name) return name.error();
  Result<Runs> runs = RunsOf(request, *name);
  if (runs && (!runs->current || runs->current->state != InstanceState::kRunning)) {
    return Error{runs->waits, runs->pod ? Code::kUnavailable : Code::kNotFound};
  }
  return runs;
}

Task<Launchers> FindLaunchers(const Request& request, ContainerId id) {
  // Untracked, since a container that has neither is not at fault.
  const auto probed = co_await WithTimeout(request.parts.loop, kExecSetUpTime,
                                           request.parts.runtime.ExecSync(id, LauncherProbe(), Seconds(20)));
  co_return probed ? LaunchersFrom(*probed) : Launchers::kNone;
}

Task<> DiscardToEnd(Stream& stream) {
  for (std::string bytes;; bytes.clear()) {
    const Result<size_t> count = co_await stream.Read(bytes);
    if (!count || *count == 0) co_return;
  }
}

// The connection stays open meanwhile, or the command would take the part of its input that it has for the whole. It
// may not have started yet, so this looks more than once.
Task<> EndAbandonedCommand(Loop& loop, Stream& runtime, std::string mark, bool has_terminal) {
  constexpr int kRounds = 12;
  constexpr int kHangUpRounds = 4;
  for (int round = 0; round < kRounds; ++round) {
    const int signal = has_terminal && round < kHangUpRounds ? SIGHUP : SIGKILL;
    const auto send = [mark, signal] { SignalLeashed(mark, signal); };
    co_await Offload(loop, send);
    const auto ended = co_await WithTimeout(loop, 250ms, DiscardToEnd(runtime));
    if (ended) co_return;
  }
}

// `mark` is empty for a command that has none.
Task<Status> RelayExec(const Request& request, PodPtr pod, cri::StreamRequest stream, std::string mark) {
  UvLoop& loop = request.parts.loop;
  TrackedRuntime runtime(request.parts.runtime, request.parts.calls, pod);
  const Result<std::string> url = co_await runtime.OpenStream(stream);
  if (!url) co_return url.error();
  auto server = co_await WithTimeout(loop, kExecSetUpTime, RelayUpgrade(loop, *url, request.exchange));
  if (!server || !*server) {
    co_return Error{"the runtime's streaming server: " + (server ? server->error().message : "it does not answer"),
                    Code::kUnavailable};
  }
  HttpStream& upgraded = **server;
  if (upgraded.response.status != 101) {
    co_return Error{fmt::format("the runtime's streaming server answered {}: {}", upgraded.response.status,
                                ValidUtf8(Trim(upgraded.response.body)))};
  }
  Stream& client = request.exchange.stream();
  // The join alone would not notice while the command takes no input.
  co_await Unless(loop, client.PeerGone(), JoinUpgraded(loop, upgraded, request.exchange));
  if (client.IsPeerGone() && !mark.empty()) {
    co_await EndAbandonedCommand(loop, upgraded.connection->stream(), mark, stream.tty);
  }
  upgraded.connection.reset();
  co_await WithTimeout(loop, kExecLastBytesTime, client.Linger());
  co_return Status();
}

}  // namespace

Task<Status> PostExec(const Request& request) {
  const Result<json::value> body = ParseJson(request.exchange.request().body);
  const JsonView asked = body ? JsonView(*body) : JsonView();
  const std::vector<std::string> command = asked["command"].Strings();
  const int64_t timeout = asked["timeoutSeconds"].Int();
  if (command.empty() || timeout < 0 || timeout > 1'000'000) {
    co_return Error{R"(the body must be like {"command": ["ls", "/"], "timeoutSeconds": 10})", Code::kInvalid};
  }
  const Result<Runs> runs = RunningTarget(request);
  if (!runs) co_return runs.error();
  const Result<cri::ExecOutput> output = co_await TrackedRuntime(request.parts.runtime, request.parts.calls, runs->pod)
                                             .ExecSync(runs->current->id, command, Seconds(timeout));
  if (!output) co_return output.error();
  co_return request.Reply(json::object{
      {"exitCode", output->exit_code}, {"stdout", EncodeBase64(output->out)}, {"stderr", EncodeBase64(output->err)}});
}

Task<Status> PostExecStream(const Request& request) {
  const Result<json::value> body = ParseJson(request.exchange.request().body);
  const JsonView asked = body ? JsonView(*body) : JsonView();
  cri::StreamRequest stream{.command = asked["command"].Strings(),
                            .input = asked["stdin"].Bool(),
                            .output = true,
                            .error = !asked["tty"].Bool(),
                            .tty = asked["tty"].Bool()};
  if (stream.command.empty()) {
    co_return Error{R"(the body must be like {"command": ["cat"], "stdin": true, "tty": false})", Code::kInvalid};
  }
  if (!FindHeader(request.exchange.request().headers, "Upgrade")) {
    co_return Error{"this route needs the header Upgrade: SPDY/3.1", Code::kInvalid};
  }
  const Result<Runs> runs = RunningTarget(request);
  if (!runs) co_return runs.error();
  stream.container = runs->current->id;

  const Launchers launchers = co_await FindLaunchers(request, stream.container);
  std::string mark = fmt::format("PODLOOP_EXEC={:016x}", request.parts.loop.Random());
  const std::string& runtime_name = request.parts.runtime_health.version.runtime_name;
  const std::optional<std::vector<std::string>> leashed = Leashed(stream, launchers, runtime_name, mark);
  const bool has_keeper = leashed && HasShell(launchers);
  if (asked["mustKeepInput"].Bool() && MayCutInput(stream, runtime_name) && !has_keeper) {
    co_return Error{std::string(kInputAtRisk), Code::kInvalid};
  }
  // Another runtime class may keep its processes where the agent cannot see them.
  if (asked["mustEndWithClient"].Bool() && (!leashed || !runs->pod->spec.runtime_class.empty())) {
    const json::object refusal{{"error", "podloop cannot end a streamed command in this container"}};
    request.exchange.Respond(501, JsonLine(refusal), kJsonType);
    co_return Status();
  }
  if (leashed) stream.command = *leashed;
  if (!leashed) mark.clear();
  co_return co_await RelayExec(request, runs->pod, stream, mark);
}

}  // namespace podloop::debug
