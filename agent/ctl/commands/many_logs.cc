#include "agent/ctl/commands/many_logs.h"

#include <fmt/core.h>

#include <list>
#include <set>

#include "agent/ctl/streams/log_lines.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

// Each takes one of the agent's 256 connections.
constexpr size_t kMostLogs = 128;

Error TooManyLogs() { return {fmt::format("at most {} logs can be read at once; name fewer pods", kMostLogs)}; }

// One run's log.
struct OpenLog {
  PodAddress pod;
  std::string prefix;
  std::string instance;  // Empty for a kept log.
  std::unique_ptr<HttpConnection> connection;
  LogLines lines;
};

// Opens and prints logs, and remembers whether any has failed.
class LogPrinter {
 public:
  LogPrinter(Client& client, const Options& options) : client_(client), options_(options) {}

  // An empty name stands for the pod's default container.
  Task<Result<std::vector<std::string>>> ContainersOf(PodAddress pod) {
    std::vector<std::string> names;
    if (!options_.all_containers) {
      names.push_back(options_.container);
      co_return names;
    }
    const HttpRequest request{.target = pod.Route("")};
    const Result<HttpStream> answer = co_await client_.Open(request);
    if (!answer) co_return answer.error();
    const Result<std::string> body = co_await answer->connection->ReadAll(16 << 20);
    const Result<json::value> detail = body ? ParseJson(*body) : body.error();
    if (!detail) co_return detail.error();
    for (const JsonView container : JsonView(*detail)["containers"].Items())
      names.push_back(container["name"].String());
    co_return names;
  }

  Task<Result<OpenLog>> Open(PodAddress pod, std::string container, bool from_start) {
    Query query = LogQuery(options_, container, from_start);
    if (!options_.timestamps) query.Add("timestamps", "true");
    const HttpRequest request{.target = pod.Route("logs", query)};
    Result<HttpStream> answer = co_await client_.Open(request);
    if (!answer) co_return answer.error();
    const HttpHeaders& headers = answer->response.headers;
    const std::string instance(FindHeader(headers, "Podloop-Instance").value_or(""));
    const std::string prefix =
        Printable(fmt::format("[{}{}/{}] ", options_.all_namespaces ? pod.ns + "/" : "", pod.name,
                              FindHeader(headers, "Podloop-Container").value_or(container)));
    if (const auto note = FindHeader(headers, "Podloop-Note"); note && instance.empty() && !from_start) {
      Note(prefix + std::string(*note));
    }
    OpenLog log{pod, prefix, instance, std::move(answer->connection), LogLines(!instance.empty())};
    co_return std::move(log);
  }

  Task<> ReadMore(OpenLog& log) {
    const Result<std::string> piece = co_await log.connection->ReadSome();
    if (!piece) Report(log.pod, {"the log broke off: " + piece.error().message});
    log.lines.Add(piece ? *piece : "");
  }

  std::string Format(const OpenLog& log, const LogLine& line) const {
    return log.prefix + (options_.timestamps ? line.stamp : "") + line.text + '\n';
  }

  Task<> PrintAsItComes(OpenLog& log) {
    while (!log.lines.ended()) {
      co_await ReadMore(log);
      std::string text;
      while (const std::optional<LogLine> line = log.lines.Next()) text += Format(log, *line);
      Print(text);
    }
  }

  void Report(const PodAddress& pod, const Error& error) {
    if (error.reason == Reason::kNoAgent) {
      no_agent_ = error;
    } else {
      code_ = Fail({fmt::format("{}: {}", pod.name, error.message)});
    }
  }

  Result<int> ExitCode() const { return no_agent_ ? Result<int>(*no_agent_) : code_; }

 private:
  Client& client_;
  const Options& options_;
  int code_ = 0;
  std::optional<Error> no_agent_;
};

// Holds one line of each log, so memory does not grow with their length.
Task<> PrintByTime(LogPrinter& printer, std::list<OpenLog>& logs) {
  constexpr size_t kPrintedAtOnce = 32 << 10;
  std::multimap<WallTime, std::pair<OpenLog*, LogLine>> heads;
  std::vector<OpenLog*> headless;
  for (OpenLog& log : logs) headless.push_back(&log);
  for (std::string text;;) {
    for (OpenLog* log : headless) {
      std::optional<LogLine> line = log->lines.Next();
      for (; !line && !log->lines.ended(); line = log->lines.Next()) co_await printer.ReadMore(*log);
      if (line) heads.emplace(WallTime(line->time), std::pair(log, std::move(*line)));
    }
    if (heads.empty() || text.size() >= kPrintedAtOnce) Print(std::exchange(text, {}));
    if (heads.empty()) co_return;
    const auto first = heads.extract(heads.begin());
    text += printer.Format(*first.mapped().first, first.mapped().second);
    headless.assign(1, first.mapped().first);
  }
}

Task<Status> PrintLogsOf(Loop& loop, LogPrinter& printer, std::vector<PodAddress> pods, bool follow) {
  if (pods.size() > kMostLogs) co_return TooManyLogs();
  std::list<OpenLog> logs;
  std::set<std::string> instances;
  for (const PodAddress& pod : pods) {
    const Result<std::vector<std::string>> containers = co_await printer.ContainersOf(pod);
    if (!containers) {
      printer.Report(pod, containers.error());
      continue;
    }
    for (const std::string& container : *containers) {
      if (logs.size() == kMostLogs) co_return TooManyLogs();
      Result<OpenLog> log = co_await printer.Open(pod, container, false);
      if (!log) printer.Report(pod, log.error());
      // A pod may have been named twice.
      if (log && (log->instance.empty() || instances.insert(log->instance).second)) logs.push_back(std::move(*log));
    }
  }
  std::vector<Task<>> tasks;
  if (follow) {
    for (OpenLog& log : logs) tasks.push_back(printer.PrintAsItComes(log));
  } else {
    tasks.push_back(PrintByTime(printer, logs));
  }
  co_await WhenAll(loop, std::move(tasks));
  co_return Status();
}

// Each change of a pod is a reason to look for a run whose log has not been shown.
class ListFollower {
 public:
  ListFollower(Loop& loop, LogPrinter& printer, std::set<std::string> first_pods)
      : printer_(printer), first_pods_(std::move(first_pods)), listing_(loop, 1) {}

  void OnChange(JsonView pod) {
    const PodAddress address{pod["namespace"].String(), pod["shortName"].String()};
    const std::string key = address.ns + "/" + address.name;
    const std::string uid = pod["uid"].String();
    if (uid.empty()) {
      // Its open logs are read to their ends.
      pods_.erase(key);
      return;
    }
    std::shared_ptr<FollowedPod>& followed = pods_[key];
    if (!followed) followed = std::make_shared<FollowedPod>(FollowedPod{address, first_pods_.erase(uid) == 0});
    tasks_.Spawn(LookAt(followed, uid));
  }

 private:
  struct FollowedContainer {
    bool busy = false;
    bool changed = false;
    bool refused = false;
    std::optional<std::string> shown;  // The last instance.
  };
  struct FollowedPod {
    PodAddress address;
    bool came_later = false;
    std::string listed;  // The UID whose containers are known.
    std::map<std::string, FollowedContainer> containers;
  };

  Task<> LookAt(std::shared_ptr<FollowedPod> pod, std::string uid) {
    if (pod->listed != uid) {
      const Semaphore::Permit turn = co_await listing_.Acquire();
      const Result<std::vector<std::string>> names = co_await printer_.ContainersOf(pod->address);
      if (!names) co_return;
      pod->listed = uid;
      for (const std::string& name : *names) pod->containers.try_emplace(name);
    }
    for (auto& [name, container] : pod->containers) {
      container.changed = true;
      if (!container.busy) tasks_.Spawn(Follow(pod, name));
    }
  }

  Task<> Follow(std::shared_ptr<FollowedPod> pod, std::string name) {
    FollowedContainer& container = pod->containers.at(name);
    if (busy_ == kMostLogs) {
      if (!std::exchange(container.refused, true)) printer_.Report(pod->address, TooManyLogs());
      co_return;
    }
    ++busy_;
    container.busy = true;
    while (std::exchange(container.changed, false)) {
      Result<OpenLog> log = co_await printer_.Open(pod->address, name, pod->came_later || container.shown.has_value());
      if (!log) {
        // One that has not started yet is no failure, and one that has been shown may be gone.
        const bool is_news = !log.Is(Code::kUnavailable) && !container.shown;
        if (is_news && !std::exchange(container.refused, true)) printer_.Report(pod->address, log.error());
      } else if (!container.shown || (!log->instance.empty() && log->instance != container.shown)) {
        container.shown = log->instance;
        co_await printer_.PrintAsItComes(*log);
      }
    }
    container.busy = false;
    --busy_;
  }

  LogPrinter& printer_;
  std::set<std::string> first_pods_;
  std::map<std::string, std::shared_ptr<FollowedPod>> pods_;
  size_t busy_ = 0;
  Semaphore listing_;
  TaskGroup tasks_;
};

}  // namespace

Query LogQuery(const Options& options, const std::string& container, bool from_start) {
  Query query{{{"container", container}, {"since", from_start ? "" : options.since}}};
  if (options.tail >= 0 && !from_start) query.Add("tail", std::to_string(options.tail));
  if (options.follow) query.Add("follow", "true");
  if (options.previous) query.Add("previous", "true");
  if (options.timestamps) query.Add("timestamps", "true");
  return query;
}

Result<int> ShowLogsOf(Client& client, const Options& options, const std::vector<PodAddress>& pods) {
  LogPrinter printer(client, options);
  const Status shown = RunToEnd(client.loop(), PrintLogsOf(client.loop(), printer, pods, options.follow));
  return shown ? printer.ExitCode() : shown.error();
}

Result<int> FollowLogsOfList(Client& client, const Options& options, const std::string& route) {
  const Result<json::value> list = client.Get(route);
  if (!list) return list.error();
  std::set<std::string> uids;
  for (const JsonView pod : JsonView(*list)["items"].Items()) uids.insert(pod["uid"].String());
  if (uids.empty()) Note("No pod matches yet.");
  LogPrinter printer(client, options);
  ListFollower follower(client.loop(), printer, std::move(uids));
  const Status ended = client.StreamJsonLines(route + "&watch=true", [&](JsonView pod) { follower.OnChange(pod); });
  return ended ? Error{"podloop has ended the watch"} : ended.error();
}

}  // namespace podloop::ctl
