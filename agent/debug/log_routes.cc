#include <fmt/core.h>

#include <algorithm>

#include "agent/debug/container_runs.h"
#include "base/text.h"
#include "base/words.h"
#include "runtime/logs/log_paths.h"
#include "runtime/logs/log_reader.h"

namespace podloop::debug {
namespace {

// Whose log it is. A kept log has no instance.
constexpr const char* kContainerHeader = "Podloop-Container";
constexpr const char* kInstanceHeader = "Podloop-Instance";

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

}  // namespace podloop::debug
