#include "agent/server/container_logs.h"

#include <fmt/core.h>

#include "agent/server/route_helpers.h"
#include "base/text.h"
#include "runtime/logs/log_paths.h"
#include "runtime/logs/log_reader.h"

namespace podloop {
namespace {

// kFailed for what cannot be read, which is a 400; kInvalid for a value out of range, a 422.
Status ReadCount(std::string_view name, std::optional<std::string_view> text, int64_t least,
                 std::optional<int64_t>& count) {
  if (!text) return {};
  count = ParseNumber<int64_t>(*text);
  if (!count) return Error{fmt::format("{} must be a whole number", name)};
  if (*count < least) return Error{fmt::format("{} must be at least {}", name, least), Code::kInvalid};
  return {};
}

Result<LogOptions> ReadLogOptions(const Query& query, WallTime now) {
  LogOptions options{.follow = QueryFlag(query, "follow"), .timestamps = QueryFlag(query, "timestamps")};
  std::optional<std::string_view> tail = query.Get("tail").empty() ? query.Find("tailLines") : query.Find("tail");
  if (tail == "all") tail.reset();
  std::optional<int64_t> since_seconds;
  Status read = ReadCount("tailLines", tail, 0, options.tail_lines);
  if (read) read = ReadCount("limitBytes", query.Find("limitBytes"), 1, options.limit_bytes);
  if (read) read = ReadCount("sinceSeconds", query.Find("sinceSeconds"), 1, since_seconds);
  if (!read) return read.error();
  if (since_seconds) {
    options.since = now - std::min(Seconds(*since_seconds), std::chrono::floor<Seconds>(now.time_since_epoch()));
  }
  if (const std::optional<std::string_view> since_time = query.Find("sinceTime")) {
    if (since_seconds) return Error{"give sinceSeconds or sinceTime, not both", Code::kInvalid};
    options.since = ParseTime(*since_time);
    if (!options.since) return Error{"sinceTime must be an RFC 3339 time"};
  }
  if (query.Find("stream").value_or("All") != "All") return Error{"stream must be All", Code::kInvalid};
  return options;
}

const Instance* InstanceWithId(const PodView& view, std::string_view prefixed_id) {
  if (view.observed == nullptr) return nullptr;
  const std::string_view id = prefixed_id.substr(prefixed_id.rfind('/') + 1);
  for (const Instance& instance : view.observed->instances) {
    if (instance.id.value == id) return &instance;
  }
  return nullptr;
}

struct LoggedRun {
  std::string id;
  int attempt = 0;
};

// The running instance, else the one that ended, else the one before: so a container in back-off has logs.
Result<LoggedRun> ChooseRun(const PodView& view, const std::string& name, bool previous) {
  const std::string who = fmt::format(R"(container "{}" in pod "{}")", name, view.pod->name);
  const ContainerStatus* const status = view.status != nullptr ? view.status->FindContainer(name) : nullptr;
  if (status == nullptr) return Error{who + " is not available"};
  const auto* const waiting = std::get_if<Waiting>(&status->state);
  LoggedRun run{status->container_id, status->restart_count};
  if (previous || waiting != nullptr) {
    if (!status->last_state && previous) return Error{"previous terminated " + who + " not found"};
    if (!status->last_state) return Error{who + " is waiting to start: " + waiting->reason};
    if (status->last_state->container_id != run.id) run = {status->last_state->container_id, run.attempt - 1};
  }
  if (const Instance* const instance = InstanceWithId(view, run.id)) run.attempt = instance->attempt;
  return run;
}

Task<> SendLog(LogReader& reader, bool follow, HttpExchange& exchange) {
  // A follower gets its headers before the first line, however long that takes.
  Result<std::string> piece = follow ? Result<std::string>("") : co_await reader.Next();
  if (!piece) co_return exchange.Respond(piece.Is(Code::kNotFound) ? 404 : 500, piece.error().message + "\n");
  std::ignore = co_await exchange.BeginStream(200, kPlainText);
  for (bool more = follow || !piece->empty(); more; more = !piece->empty()) {
    const Status sent = co_await exchange.Write(*piece);
    if (!sent) co_return;
    piece = co_await reader.Next();
    if (!piece) {
      std::ignore = co_await exchange.Write("unable to retrieve container logs: " + piece.error().message + "\n");
      co_return;
    }
  }
}

}  // namespace

Task<> ServeContainerLogs(Loop& loop, const PodDirectory& pods, const PathSettings& paths, HttpExchange& exchange) {
  const std::vector<std::string>& path = exchange.segments();
  if (path.size() != 4) co_return RespondNotFound(exchange);
  const Result<LogOptions> options = ReadLogOptions(exchange.query(), loop.WallNow());
  if (!options) co_return exchange.Respond(options.Is(Code::kInvalid) ? 422 : 400, options.error().message + "\n");
  const std::optional<PodView> view = FindNamedPod(pods, path[1], path[2]);
  if (!view) co_return exchange.Respond(404, fmt::format("pod \"{}\" does not exist\n", path[2]));
  if (view->pod->FindContainer(path[3]) == nullptr) {
    co_return exchange.Respond(404, fmt::format("container \"{}\" not found in pod \"{}\"\n", path[3], path[2]));
  }
  const Result<LoggedRun> run = ChooseRun(*view, path[3], QueryFlag(exchange.query(), "previous"));
  if (!run) co_return exchange.Respond(400, run.error().message + "\n");

  const auto is_running = [&pods, uid = view->pod->uid, id = run->id] {
    const std::optional<PodView> now = pods.Find(uid);
    const Instance* const instance = now ? InstanceWithId(*now, id) : nullptr;
    return instance != nullptr && instance->state == InstanceState::kRunning;
  };
  LogReader reader(loop, LogFile(paths, *view->pod, path[3], run->attempt), *options, is_running);
  co_await SendLog(reader, options->follow, exchange);
}

}  // namespace podloop
