// The commands that look at an app or steer it.

#include <fmt/core.h>

#include <algorithm>

#include "agent/ctl/commands/app_waiting.h"
#include "agent/ctl/commands/presenting.h"
#include "agent/ctl/views/app_views.h"
#include "api/apps/read_app.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

// The revision that ran when this one was made, as far as the list tells: the last before it that was Ready.
int64_t BaseOf(const json::array& revisions, size_t index) {
  for (size_t at = index; at-- > 0;) {
    if (const JsonView earlier = revisions[at]; earlier["readyAt"]) return earlier["number"].Int();
  }
  return index > 0 ? JsonView(revisions[index - 1])["number"].Int() : 0;
}

Result<int> ListApps(Client& client, const Options& options) {
  return Present(options, client.Get("/v1/apps"), [](const View& view, JsonView apps) {
    if (!apps["problem"].Text().empty()) Note(apps["problem"].Text());
    if (!apps["items"].Items().empty()) return ShowApps(view, apps);
    Note(fmt::format("No apps in {}. `podloopctl apply NAME -f DIR` releases one.", apps["folder"].Text()));
    return std::string();
  });
}

void NoteAppOfWorkload(const Options& options) {
  if (options.workload) Note(fmt::format("{} is part of the app {}.", options.workload->Title(), options.app));
}

// To act on the whole app would be more than was asked for.
Error OnlyAsAWhole(const Options& options, std::string_view verb) {
  return {fmt::format("{0} is part of the app {1}, and {2} acts on the whole of it: `podloopctl {2} app/{1}`",
                      options.workload->Title(), options.app, verb)};
}

}  // namespace

Result<AppPtr> FetchRevision(Client& client, const std::string& app, int64_t number) {
  std::string objects;
  const Status received = client.Stream(
      {.target = AppRoute(app, fmt::format("revisions/{}", number))}, [&](std::string_view piece) { objects += piece; },
      Client::kPatience);
  if (!received) return received.error();
  return LoadApp(app, objects);
}

Result<int> ShowOrListApps(Client& client, const Options& options) {
  NoteAppOfWorkload(options);
  return options.app.empty() ? ListApps(client, options) : Present(options, client.Get(AppRoute(options.app)), ShowApp);
}

Result<int> WhyApp(Client& client, const Options& options) {
  NoteAppOfWorkload(options);
  return Present(options, client.Get(AppRoute(options.app)), ShowAppWhy);
}

Result<int> AppEvents(Client& client, const Options& options) {
  NoteAppOfWorkload(options);
  return Events(client, options);
}

Result<int> WaitForApp(Client& client, const Options& options) {
  const std::string subject = options.workload ? options.workload->Title() : options.app;
  // A Job is never ready.
  const std::string goal = options.workload && options.workload->runs_to_end ? "finished" : options.goal;
  const AppWait wait{.app = options.app,
                     .goal = goal,
                     .limit = options.timeout || goal == "finished" ? options.timeout : Client::Limit(kReleaseTimeout),
                     .workload = options.workload ? subject : ""};
  const Result<json::value> last = AwaitApp(client, options, wait);
  if (!last) return last.error();
  if (IsReached(*last)) {
    const char* news = goal == "ready"    ? "is ready"
                       : options.workload ? "has succeeded"
                                          : "is ready, and its Jobs have succeeded";
    if (!options.quiet) Print(fmt::format("{} {}\n", Printable(subject), news));
    return 0;
  }
  return FailWithFindings(
      options,
      JsonView(*last)["state"].Text() == "hopeless"
          ? fmt::format("{} will not be {}", subject, goal)
          : fmt::format("timed out: {} is not {} after {}", subject, goal, FormatDuration(wait.limit.value_or(0s))),
      *last);
}

Result<int> AppHistory(Client& client, const Options& options) {
  NoteAppOfWorkload(options);
  const Result<json::value> answer = client.Get(AppRoute(options.app));
  if (!answer) return answer.error();
  const JsonView app = *answer;
  const json::array& revisions = app["revisions"].Items();
  const auto is_asked = [&](JsonView revision) { return revision["number"].Int() == options.revision; };
  if (options.revision != 0 && std::ranges::none_of(revisions, is_asked))
    return Error{fmt::format("{} has no revision {}", options.app, options.revision)};

  std::map<int64_t, AppPtr> specs;
  json::array items;
  for (size_t at = 0; at < revisions.size(); ++at) {
    const JsonView revision = revisions[at];
    const Result<AppPtr> spec = FetchRevision(client, options.app, revision["number"].Int());
    if (spec) specs[revision["number"].Int()] = *spec;
    json::object item = revision.Members();
    if (const auto base = specs.find(BaseOf(revisions, at)); spec && base != specs.end()) {
      item["against"] = base->first;
      item["changes"] = EncodeChanges(CompareObjects(base->second.get(), **spec));
    }
    items.push_back(std::move(item));
  }
  const json::value history = json::object{
      {"name", options.app}, {"runningRevision", app["runningRevision"].Int()}, {"items", std::move(items)}};
  return Present(options, history,
                 [&](const View& view, JsonView kept) { return ShowAppHistory(view, kept, options.revision); });
}

Result<int> RollbackApp(Client& client, const Options& options) {
  if (options.workload) return OnlyAsAWhole(options, "rollback");
  return Present(
      options, client.Call({.method = "POST", .target = AppRoute(options.app, "rollback")}),
      [](const View&, JsonView app) {
        const int64_t revision = app["revision"].Int();
        const int64_t restores = app["restores"].Int();
        return fmt::format(
            "{0} goes back to revision {1}, until its folder next changes; `podloopctl wait app/{0}` follows it\n",
            Printable(app["name"].Text()),
            restores != 0 ? fmt::format("{} (as revision {})", restores, revision) : std::to_string(revision));
      });
}

Result<int> RestartApp(Client& /*client*/, const Options& options) {
  return Error{
      fmt::format("{1} is {2}. Restart one of its pods, which `podloopctl apps {0}` lists; or all of them at "
                  "once, with `podloopctl stop app/{0}` and `podloopctl start app/{0}`. To roll a workload "
                  "with no gap, change an annotation of its template and apply.",
                  options.app, options.workload ? options.workload->Title() : options.app,
                  options.workload ? "a workload" : "an app")};
}

Result<int> StopApp(Client& client, const Options& options) {
  if (options.workload) return OnlyAsAWhole(options, "stop");
  const auto stopped = client.Call({.method = "POST", .target = AppRoute(options.app, "stop")});
  if (!stopped) return stopped.error();
  Options quietly = options;
  quietly.quiet = true;
  const Result<json::value> last = AwaitApp(client, quietly, {options.app, "stopped", 0, options.timeout});
  if (!last) return last.error();
  if (!IsReached(*last)) return FailWithFindings(options, fmt::format("pods of {} still run", options.app), *last);
  Print(fmt::format("{0} stopped; `podloopctl start app/{0}` starts it again\n", Printable(options.app)));
  for (const JsonView workload : JsonView(*last)["app"]["workloads"].Items()) {
    for (const JsonView job : workload["jobs"].Items()) {
      if (job["state"].Text() == "running") Note(fmt::format("The Job {} is left to finish.", job["name"].Text()));
    }
  }
  return 0;
}

Result<int> StartApp(Client& client, const Options& options) {
  if (options.workload) return OnlyAsAWhole(options, "start");
  const auto started = client.Call({.method = "POST", .target = AppRoute(options.app, "start")});
  if (!started) return started.error();
  Print(fmt::format("{0} started; `podloopctl wait app/{0}` waits until it is ready\n", Printable(options.app)));
  return 0;
}

}  // namespace podloop::ctl
