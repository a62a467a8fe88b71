// Logs and exec.

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "agent/debug/exec_leash.h"
#include "agent/debug/routes.h"
#include "base/net/upgrade.h"
#include "base/text.h"
#include "base/words.h"
#include "runtime/logs/log_paths.h"
#include "runtime/logs/log_reader.h"

namespace podloop::debug {
namespace {

// What podloopctl tells its user beside the log.
constexpr const char* kNoteHeader = "Podloop-Note";
// Whose log it is. A kept log has no instance.
constexpr const char* kContainerHeader = "Podloop-Container";
constexpr const char* kInstanceHeader = "Podloop-Instance";

constexpr const char* kMayCutInputHeader = "Podloop-May-Cut-Input";
constexpr Duration kExecSetUpTime = 30s;
constexpr Duration kExecLastBytesTime = 30s;

// A copy of what a request needs of one container, which stays valid while the loop turns.
struct Runs {
  PodPtr pod;  // Null if it is absent.
  std::string container;
  std::optional<Instance> current;
  std::optional<Instance> previous;
  std::string waits;     // Why there is no current one.
  bool leaving = false;  // The pod is being removed, which takes its instances and their logs first.
};

Result<std::string> ChooseContainer(const Request& request, const Pod& pod) {
  std::string asked(request.Get("container"));
  std::vector<std::string> names;
  names.reserve(pod.spec.containers.size());
  for (const Container& container : pod.spec.containers) names.push_back(container.name);
  if (!asked.empty()) {
    if (pod.FindContainer(asked) != nullptr) return asked;
    return Error{fmt::format("pod {} has no container {}; it has {}", pod.name, asked, Join(names, ", ")),
                 Code::kNotFound};
  }
  const auto named = pod.annotations.find("kubectl.kubernetes.io/default-container");
  if (named != pod.annotations.end() && pod.FindContainer(named->second) != nullptr) return named->second;
  const auto first = std::ranges::find(pod.spec.containers, ContainerRole::kRegular, &Container::role);
  if (first == pod.spec.containers.end()) return Error{"the pod has no container", Code::kNotFound};
  if (names.size() > 1) {
    request.exchange.AddHeader(kNoteHeader,
                               fmt::format("Defaulted container {} out of: {}", first->name, Join(names, ", ")));
  }
  return first->name;
}

Result<Runs> RunsOf(const Request& request, const PodName& name) {
  const Survey survey = request.Look();
  const Facts facts = survey.FactsOf(name);
  if (!facts.view) return Runs{.container = std::string(request.Get("container")), .waits = NoSuchPod(facts).message};
  const PodView& view = *facts.view;
  Result<std::string> container = ChooseContainer(request, *view.pod);
  // A container that only an earlier revision had may still have a kept log.
  if (!container && !request.Has("previous") && view.wanted) return container.error();
  Runs runs{.pod = view.pod, .container = container ? *container : std::string(request.Get("container"))};
  runs.leaving = !view.wanted || view.stage == PodStage::kRemoving;
  runs.waits = fmt::format("Container {} is not running. {}", runs.container, Explain(facts).front().cause);
  const ContainerStatus* status = view.status != nullptr ? view.status->FindContainer(runs.container) : nullptr;
  if (view.observed == nullptr) return runs;
  for (const Instance& instance : view.observed->instances) {
    if (instance.name != runs.container || instance.state == InstanceState::kCreated) continue;
    if (!runs.current) runs.current = instance;
    // As for kubectl, a container in back-off has the same run as its current and its previous one.
    if (status != nullptr && status->last_state && status->last_state->container_id.ends_with(instance.id.value))
      runs.previous = instance;
  }
  return runs;
}

Result<LogOptions> LogOptionsOf(const Request& request) {
  LogOptions options{.follow = request.Has("follow"), .timestamps = request.Has("timestamps"), .rotated = true};
  if (const std::string_view tail = request.Get("tail"); !tail.empty()) {
    options.tail_lines = ParseNumber<int64_t>(tail);
    if (options.tail_lines.value_or(-1) < 0) return Error{"`tail` must be a number of lines", Code::kInvalid};
  }
  if (const std::string_view since = request.Get("since"); !since.empty()) {
    const std::optional<Duration> ago = ParseDuration(since);
    options.since = ago ? request.parts.loop.WallNow() - *ago : ParseTime(since);
    if (!options.since) return Error{"`since` must be a duration such as 5m, or an RFC 3339 time", Code::kInvalid};
  }
  return options;
}

Task<Status> StreamLog(const Request& request, PodPtr pod, Instance instance, LogOptions options) {
  const PodDirectory& pods = request.parts.pods;
  const auto is_running = [&pods, uid = pod->uid, name = instance.name, id = instance.id] {
    const std::optional<PodView> view = pods.Find(uid);
    const Instance* newest = view && view->observed != nullptr ? view->observed->Newest(name) : nullptr;
    return newest != nullptr && newest->id == id && newest->state == InstanceState::kRunning;
  };
  LogReader reader(request.parts.loop, LogFile(request.parts.settings.paths, *pod, instance.name, instance.attempt),
                   options, is_running);
  Result<std::string> piece = co_await reader.Next();
  if (!piece) co_return piece.error();
  request.exchange.AddHeader(kContainerHeader, instance.name);
  request.exchange.AddHeader(kInstanceHeader, instance.id.value);
  Status sent = co_await request.exchange.BeginStream(200, kPlainText);
  while (sent && piece && !piece->empty()) {
    sent = co_await request.exchange.Write(*piece);
    if (sent) piece = co_await reader.Next();
  }
  if (!piece) request.exchange.Abort();
  co_return Status();
}

Status ReplyWithKeptLog(const Request& request, const ExitEvidence& kept, const LogOptions& options) {
  std::string_view log = options.since && kept.finished_at < *options.since ? std::string_view() : kept.log;
  for (int64_t lines = std::ranges::count(log, '\n') + (log.ends_with('\n') ? 0 : 1);
       !log.empty() && lines > options.tail_lines.value_or(lines); --lines) {
    log.remove_prefix(std::min(log.find('\n'), log.size() - 1) + 1);
  }
  request.exchange.AddHeader(
      kNoteHeader,
      fmt::format("The kept end of the log of container {}, revision {}, which exited {} at {}", kept.container,
                  kept.revision, kept.exit_code, words::Clock(kept.finished_at, request.parts.loop.WallNow())));
  request.exchange.AddHeader(kContainerHeader, kept.container);
  request.exchange.Respond(200, std::string(log));
  return {};
}

Task<Status> SendPreviousLog(const Request& request, PodName name, Runs runs, LogOptions options) {
  std::vector<ExitEvidence> evidence;
  if (!name.lacks_manifest) evidence = co_await request.parts.releases.LoadEvidence(name.Text());
  const auto kept = std::ranges::find_if(evidence, [&](const ExitEvidence& it) {
    const bool is_current = runs.current && it.id == runs.current->id && !(runs.previous && it.id == runs.previous->id);
    return !is_current && (runs.container.empty() || it.container == runs.container);
  });
  // After a revert, the run before this one belongs to another revision.
  const bool kept_is_later = kept != evidence.end() && runs.previous && kept->pod != runs.pod->uid &&
                             kept->finished_at > runs.previous->finished_at;
  if (runs.previous && !kept_is_later) {
    options.follow = false;
    const Status streamed = co_await StreamLog(request, runs.pod, *runs.previous, options);
    if (!streamed.Is(Code::kNotFound) || kept == evidence.end()) co_return streamed;
  }
  if (kept != evidence.end()) co_return ReplyWithKeptLog(request, *kept, options);
  if (!runs.pod) co_return Error{runs.waits, Code::kNotFound};
  co_return Error{fmt::format("container {} of pod {} has no previous run", runs.container, name.name),
                  Code::kNotFound};
}

Task<Status> SendCurrentLog(const Request& request, PodName name, Runs runs, LogOptions options) {
  Status streamed = Error{runs.waits, Code::kUnavailable};
  if (runs.current) streamed = co_await StreamLog(request, runs.pod, *runs.current, options);
  const bool gone = runs.current ? streamed.Is(Code::kNotFound) : runs.leaving;
  if (!gone || name.lacks_manifest) co_return streamed;
  const std::vector<ExitEvidence> evidence = co_await request.parts.releases.LoadEvidence(name.Text());
  const auto kept = std::ranges::find_if(evidence, [&](const ExitEvidence& it) {
    return runs.leaving ? runs.container.empty() || it.container == runs.container : it.id == runs.current->id;
  });
  co_return kept != evidence.end() ? ReplyWithKeptLog(request, *kept, options) : streamed;
}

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
  if (MayCutInput(stream, request.parts.runtime_health.version.runtime_name))
    upgraded.response.headers.emplace_back(kMayCutInputHeader, "true");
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

Task<Status> GetLogs(const Request& request) {
  const Result<LogOptions> options = LogOptionsOf(request);
  if (!options) co_return options.error();
  const Result<PodName> name = request.Target();
  if (!name) co_return name.error();
  const Result<Runs> runs = RunsOf(request, *name);
  if (!runs) co_return runs.error();
  if (request.Has("previous") || !runs->pod) co_return co_await SendPreviousLog(request, *name, *runs, *options);
  co_return co_await SendCurrentLog(request, *name, *runs, *options);
}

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
  const std::optional<std::vector<std::string>> leashed =
      Leashed(stream, launchers, request.parts.runtime_health.version.runtime_name, mark);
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
