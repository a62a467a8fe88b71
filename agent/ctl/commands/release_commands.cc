// The commands that take an app's files, or take them away: apply, diff and delete.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "agent/apps/folder/app_swap.h"
#include "agent/ctl/client/following.h"
#include "agent/ctl/commands/app_waiting.h"
#include "agent/ctl/commands/presenting.h"
#include "agent/ctl/validate/app_input.h"
#include "agent/ctl/views/app_views.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

constexpr int kExitDiffers = 1;
constexpr int kExitDiffFailed = 2;

struct GivenApp {
  AppInput input;
  AppReading reading;
};

// The folder alone tells the agent where each object belongs, so -n can only confirm that.
Status CheckNamespace(const AppSpec& app, const std::string& ns) {
  const Result<json::value> objects = ParseJson(ns.empty() ? "[]" : app.objects);
  for (const JsonView object : (objects ? JsonView(*objects) : JsonView()).Items()) {
    const JsonView metadata = object["metadata"];
    const std::string_view own = metadata["namespace"].Text().empty() ? "default" : metadata["namespace"].Text();
    if (own == ns) continue;
    return Error{fmt::format("{} {} is in the namespace {}, and -n does not move it. Leave -n out, or set its "
                             "metadata.namespace to {}.",
                             object["kind"].Text(), metadata["name"].Text(), own, ns),
                 Code::kInvalid};
  }
  return {};
}

// Prints what is wrong with the files, and with `warn` what has no effect.
Result<GivenApp> ReadGivenApp(const Options& options, bool warn) {
  if (const Status named = CheckAppName(options.app); !named) return named.error();
  Result<AppInput> input = ReadAppInput(options.files);
  if (!input) return input.error();
  AppReading reading = CheckApp(options.app, input->files);
  const Terminal terminal = Terminal::Of(stderr);
  for (const Problem& problem : reading.problems) {
    if (problem.severity == Severity::kError) {
      Print(terminal.Paragraph(Ink::kRed, "error:", 7, Describe(problem)), stderr);
    } else if (warn) {
      Print(terminal.Paragraph(Ink::kYellow, "warning:", 9, Describe(problem)), stderr);
    }
  }
  if (!reading.app) return Error{fmt::format("the files of {} are not valid", options.app), Code::kInvalid};
  if (const Status there = CheckNamespace(*reading.app, options.ns); !there) return there.error();
  return GivenApp{std::move(*input), std::move(reading)};
}

Error Untouched(const Error& error) { return Reworded(error, error.message + "\nNothing has been changed."); }

JsonView FindApp(JsonView apps, std::string_view name) {
  for (const JsonView app : apps["items"].Items()) {
    if (app["name"].Text() == name) return app;
  }
  return {};
}

// In a folder that has vanished or lacks its disk, a new app would be the only one, and the others deleted.
Result<json::value> AppsOfSoundFolder(Client& client) {
  Result<json::value> apps = client.Get("/v1/apps");
  if (apps && !JsonView(*apps)["problem"].Text().empty()) return Error{JsonView(*apps)["problem"].String()};
  return apps;
}

Status PutInPlace(const Options& options, const std::string& apps_dir, AppInput input) {
  std::error_code absent;
  if (options.files.size() == 1 && std::filesystem::equivalent(options.files[0], apps_dir + "/" + options.app, absent))
    return {};
  for (size_t at = 0; at < input.files.size(); ++at) input.files[at].path = std::move(input.stored_paths[at]);
  return WriteAppFolder(apps_dir, options.app, input.files);
}

Duration DefaultTimeoutOf(const AppSpec& app) {
  Duration timeout = kReleaseTimeout;
  for (const Workload& workload : app.workloads) {
    if (!workload.job) timeout = std::max<Duration>(timeout, workload.replication.progress_deadline + 5min);
  }
  return timeout;
}

int ReportRelease(const Options& options, const AppWait& wait, JsonView last) {
  if (IsReached(last)) {
    if (options.quiet) return 0;
    Print(fmt::format("{} is Ready, at revision {}\n{}", wait.app, wait.revision,
                      ShowReleased(ViewOf(options), last["app"])));
    return 0;
  }
  const json::array& findings = last["why"].Items();
  const std::string_view reason = findings.empty() ? "" : JsonView(findings.front())["reason"].Text();
  const std::string limit = FormatDuration(*wait.limit);
  if (reason == "HookFailed") return FailWithFindings(options, "a hook of " + wait.app + " has failed", last);
  if (last["state"].Text() == "hopeless") return FailWithFindings(options, wait.app + " has not been released", last);
  if (reason == "AwaitsHook")
    return FailWithFindings(options, fmt::format("timed out: a hook of {} has not ended in {}", wait.app, limit), last);
  const int code = FailWithFindings(
      options, fmt::format("timed out: revision {} of {} is not Ready after {}", wait.revision, wait.app, limit), last);
  if (wait.goal == "released") {
    Note(fmt::format("\nThe release goes on. `podloopctl wait app/{}` follows it{}.", wait.app,
                     last["app"]["rollbackTarget"].Int() != 0
                         ? fmt::format(", and `podloopctl rollback app/{}` calls it off", wait.app)
                         : ""));
  }
  return code;
}

Result<int> CompareWithRunning(Client& client, const Options& options) {
  const Result<GivenApp> given = ReadGivenApp(options, /*warn=*/false);
  if (!given) return given.error();
  const Result<json::value> apps = client.Get("/v1/apps");
  if (!apps) return apps.error();
  const JsonView app = FindApp(*apps, options.app);
  Result<AppPtr> running = AppPtr();
  if (const int64_t number = app["runningRevision"].Int(); number != 0)
    running = FetchRevision(client, options.app, number);
  if (!running) return running.error();
  const AppSpec& wanted = *given->reading.app;
  if (*running && (*running)->hash == wanted.hash) return 0;

  if (!*running) Note(fmt::format("No revision of {} runs, so everything is new.", options.app));
  const json::value changes = EncodeChanges(CompareObjects(running->get(), wanted));
  const std::vector<std::string> effects = EffectsOf(running->get(), wanted);
  const json::value answer = json::object{{"changes", changes}, {"effects", ToJson(effects)}};
  const Result<int> shown = Present(options, answer, [&](const View& view, JsonView) {
    std::string out = ShowChanges(view.terminal, changes) + '\n';
    for (const std::string& effect : effects) out += Printable(effect) + '\n';
    return effects.empty() ? out + "No pod would be replaced, and no Job would run.\n" : out;
  });
  return shown ? kExitDiffers : shown;
}

void NameClaimsThatStay(Client& client, const std::string& app) {
  const Result<json::value> volumes = client.Get("/v1/volumes");
  if (!volumes) return Note("Its claims stay: `podloopctl volumes` lists them.");
  for (const JsonView claim : JsonView(*volumes)["items"].Items()) {
    if (claim["app"].Text() != app) continue;
    Print(Terminal::Of(stdout).Paragraph(
        Ink::kPlain, "", 2,
        fmt::format("The claim {0}/{1} stays, in {2}. `podloopctl volumes delete {0}/{1}` removes it with its data.",
                    claim["namespace"].Text(), claim["name"].Text(), claim["path"].Text())));
  }
}

}  // namespace

Result<int> Apply(Client& client, const Options& options) {
  Result<GivenApp> given = ReadGivenApp(options, /*warn=*/true);
  if (!given) return Untouched(given.error());
  const AppPtr app = given->reading.app;
  if (const auto& policies = given->reading.network_policies; !policies.empty() && !options.ignore_network_policies) {
    return Untouched(
        {fmt::format("podloop enforces no NetworkPolicy, so the traffic that {} would block gets through. "
                     "Leave it out, or pass --ignore-network-policies to go on without it.",
                     Join(policies, ", "))});
  }
  const Result<json::value> apps = AppsOfSoundFolder(client);
  if (!apps) return Untouched(apps.error());
  const JsonView before = FindApp(*apps, options.app);
  if (!before && JsonView(*apps)["items"].Items().size() >= kMaxApps)
    return Untouched({fmt::format("a machine may have at most {} apps", kMaxApps)});
  const Status placed = PutInPlace(options, JsonView(*apps)["folder"].String(), std::move(given->input));
  if (!placed) return placed.error();

  const Result<json::value> release = CallAgainIfLost(
      client, {.method = "POST", .target = AppRoute(options.app, "release"), .body = app->hash}, kAgentAbsence);
  if (!release) return release.error();
  AppWait wait{options.app, "released", JsonView(*release)["revision"].Int(),
               options.timeout.value_or(DefaultTimeoutOf(*app)), /*hooks=*/true};
  const bool unchanged = wait.revision <= before["newestRevision"].Int();
  for (const JsonView revision : before["revisions"].Items()) {
    // That it was Ready once is no news.
    if (revision["number"].Int() == wait.revision && revision["outcome"].Text() == "ready") wait.goal = "ready";
  }
  if (!options.quiet) {
    Print(unchanged ? fmt::format("{} is unchanged: these files are revision {}\n", options.app, wait.revision)
                    : fmt::format("Releasing revision {} of {}\n", wait.revision, options.app));
  }
  const Result<json::value> last = AwaitApp(client, options, wait);
  if (!last) return last.error();
  return ReportRelease(options, wait, *last);
}

Result<int> Diff(Client& client, const Options& options) {
  const Result<int> code = CompareWithRunning(client, options);
  return code ? *code : std::max(Fail(code.error()), kExitDiffFailed);
}

Result<int> Delete(Client& client, const Options& options) {
  if (const Status named = CheckAppName(options.app); !named) return named.error();
  const Result<json::value> apps = AppsOfSoundFolder(client);
  if (!apps) return Untouched(apps.error());
  const Status removed = RemoveAppFolder(JsonView(*apps)["folder"].String(), options.app);
  if (!removed && !removed.Is(Code::kNotFound)) return removed.error();
  if (!removed && !FindApp(*apps, options.app)) {
    return Error{
        fmt::format("there is no app {}; `podloopctl apps` lists them. A pod goes with its app or its manifest "
                    "file, and `podloopctl restart` starts one afresh.",
                    options.app)};
  }
  const AppWait wait{options.app, "gone", 0, options.timeout.value_or(kReleaseTimeout)};
  const Result<json::value> last = AwaitApp(client, options, wait);
  if (!last) return last.error();
  if (!IsReached(*last)) {
    return FailWithFindings(options,
                            fmt::format("timed out: {} is not gone after {}; its deletion goes on", options.app,
                                        FormatDuration(*wait.limit)),
                            *last);
  }
  if (options.quiet) return 0;
  Print(options.app + " deleted\n");
  NameClaimsThatStay(client, options.app);
  return 0;
}

}  // namespace podloop::ctl
