#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "agent/debug/changes.h"
#include "agent/debug/closer_look.h"
#include "base/text.h"

namespace podloop::debug {
namespace {

// A failed release is reported once the app is whole again, or after so long.
constexpr Duration kGoingBackLimit = 1min;
constexpr size_t kMostCloserLooks = 4;

const std::string& AppNameOf(const Request& request) { return request.exchange.segments()[2]; }

Error NoSuchApp(const Request& request) {
  const AppDirectory& apps = *request.parts.apps;
  const std::vector<std::string> names = apps.Names();
  const std::vector<std::string_view> candidates(names.begin(), names.end());
  std::string hint = !apps.problem().empty() ? apps.problem() : DidYouMean(AppNameOf(request), candidates);
  if (hint.empty()) hint = "`podloopctl apps` lists them";
  return {fmt::format("there is no app {}; {}", AppNameOf(request), hint), Code::kNotFound};
}

// How the app's folder is read before a request of root's is answered, so that an edit made just before counts.
enum class Reading {
  kNone,
  kOnceAtRest,  // A look must not release half of a copy, nor take a folder that is being replaced for a deletion.
  kAtOnce,      // The caller has just put the folder in place, or removed it.
};

Task<> ReadAppAgain(const Request& request, Reading reading) {
  if (reading == Reading::kNone || !request.for_root || !request.parts.rescan_app) co_return;
  const std::string at_once = reading == Reading::kAtOnce ? AppNameOf(request) : "";
  co_await request.parts.rescan_app(at_once);
}

Task<Result<AppDirectory*>> FreshApp(const Request& request, Reading reading = Reading::kOnceAtRest) {
  Result<AppDirectory*> apps = AppsOf(request);
  if (!apps) co_return apps;
  co_await ReadAppAgain(request, reading);
  if (!(*apps)->Report(AppNameOf(request))) co_return NoSuchApp(request);
  co_return apps;
}

AppFacts FactsOfApp(const Request& request, const Survey& survey, AppReport report) {
  AppFacts facts{.report = std::move(report), .wall = survey.node().wall, .for_root = request.for_root};
  facts.folder = request.parts.settings.sources.apps_dir + "/" + facts.report.name;
  facts.folder_problem = request.parts.apps->problem();
  for (const PodName& name : survey.Pods()) {
    if (AppOf(*survey.Find(name)) != facts.report.name) continue;
    const Facts pod = survey.FactsOf(name);
    const bool active = pod.earlier || !(pod.view->end || pod.view->IsStopped());
    facts.pods.emplace(pod.view->pod->uid, AppPod{name.ns, name.name, active, Explain(pod).front(), !pod.view->wanted});
  }
  return facts;
}

// The pods that have something wrong get their last lines.
Task<AppFacts> WithLastWords(const Request& request, AppFacts facts) {
  size_t looks = 0;
  for (const WorkloadReport& workload : facts.report.workloads) {
    const AppPod* worst = WorstPod(facts, workload);
    if (worst == nullptr || worst->finding.tone != Tone::kBad || ++looks > kMostCloserLooks) continue;
    const PodName name{worst->ns, worst->name, true};
    CloserLook look = co_await LookCloser(request, name);
    const Survey survey = request.Look();
    const Facts pod = With(survey.FactsOf(name), std::move(look));
    const auto found = pod.view ? facts.pods.find(pod.view->pod->uid) : facts.pods.end();
    if (found == facts.pods.end()) continue;
    if (Finding closer = Explain(pod).front(); closer.tone == Tone::kBad) found->second.finding = std::move(closer);
  }
  co_return facts;
}

Result<AppGoal> AppGoalOf(const Request& request) {
  using enum AppGoal::Kind;
  const std::map<std::string_view, AppGoal::Kind> kinds{
      {"released", kReleased}, {"ready", kReady}, {"finished", kFinished}, {"stopped", kStopped}, {"gone", kGone}};
  const auto kind = kinds.find(request.Get("for"));
  if (kind == kinds.end()) return Error{"`for` must be released, ready, finished, stopped or gone", Code::kInvalid};
  const std::optional<int> revision = request.Get("revision").empty() ? 0 : ParseNumber<int>(request.Get("revision"));
  if (revision.value_or(-1) < 0) return Error{"`revision` must be a revision's number", Code::kInvalid};
  return AppGoal{kind->second, *revision, request.Has("hooks"), std::string(request.Get("workload"))};
}

// For an app of which the directory knows nothing any more.
AppProgress JudgeDeleted(const Request& request, const AppGoal& goal) {
  using enum Progress::State;
  if (goal.kind != AppGoal::Kind::kGone) return {kHopeless, {{Tone::kBad, "Deleted", "The app has been deleted."}}};
  const Survey survey = request.Look();
  for (const PodName& name : survey.Pods()) {
    if (AppOf(*survey.Find(name)) != AppNameOf(request)) continue;
    Finding finding = Explain(survey.FactsOf(name)).front();
    finding.cause = fmt::format("Pod {}: {}", name.Text(), finding.cause);
    return {kPending, {std::move(finding)}};
  }
  return {kReached};
}

Task<> StreamAppProgress(const Request& request, AppGoal goal) {
  using enum Progress::State;
  Loop& loop = request.parts.loop;
  Changes changes(request);
  TimePoint going_back_since = loop.Now();
  std::string shown;
  std::set<std::string> stirred;
  for (Status sent = co_await request.exchange.BeginStream(200, kJsonLines); sent; co_await changes.Next(50ms)) {
    std::optional<AppFacts> facts;
    if (std::optional<AppReport> report = request.parts.apps->Report(AppNameOf(request)))
      facts = FactsOfApp(request, request.Look(), std::move(*report));
    AppProgress progress = facts ? JudgeApp(*facts, goal) : JudgeDeleted(request, goal);
    if (!progress.going_back) going_back_since = loop.Now();
    const bool lingers = progress.going_back && loop.Now() - going_back_since < kGoingBackLimit;
    const bool last = request.Has("once") || (progress.state != kPending && !lingers);
    if (!last) progress.state = kPending;
    if (last && facts && progress.state != kReached) {
      facts = co_await WithLastWords(request, std::move(*facts));
      progress = JudgeApp(*facts, goal);
    }
    const bool has_steps =
        facts && (goal.kind != AppGoal::Kind::kGone || facts->report.state == AppReport::State::kDeleting);
    json::object encoded =
        EncodeAppProgress(progress, has_steps ? WithoutUntouched(StepsOf(*facts), stirred) : std::vector<Step>());
    if (last && facts) encoded["app"] = EncodeApp(*facts, request.parts.node);
    const std::string line = JsonLine(encoded);
    if (line != std::exchange(shown, line)) sent = co_await request.exchange.Write(line);
    if (last) break;
  }
}

Task<Status> SetAppStopped(const Request& request, bool stopped) {
  const Result<AppDirectory*> apps = co_await FreshApp(request);
  if (!apps) co_return apps.error();
  const Status set = co_await (*apps)->SetStopped(AppNameOf(request), stopped);
  if (!set) co_return set;
  co_return request.Reply(json::object{{"name", AppNameOf(request)}});
}

json::object WhatIsNamed(const Request& request) {
  const std::string& name = AppNameOf(request);
  const Survey survey = request.Look();
  const Result<PodName> pod = survey.Resolve(request.Get("namespace"), name);
  const Pod* found = pod ? survey.Find(*pod) : nullptr;
  // A name that fits several pods is a pod's too.
  return {{"isPod", !pod || survey.Has(*pod)},
          {"appOfPod", found != nullptr ? AppOf(*found) : ""},
          {"isApp", std::ranges::count(survey.node().apps, name) > 0}};
}

}  // namespace

Result<AppDirectory*> AppsOf(const Request& request) {
  if (request.parts.apps != nullptr) return request.parts.apps;
  if (request.parts.cluster)
    return Error{"apps do not run on a cluster's node: give these files to the cluster, with kubectl", Code::kNotFound};
  return Error{"podloop runs no apps, because it was started without --apps-dir", Code::kNotFound};
}

Task<Status> GetName(const Request& request) {
  const json::value known = WhatIsNamed(request);
  if (request.parts.apps == nullptr || JsonView(known)["isPod"].Bool()) co_return request.Reply(known);
  co_await ReadAppAgain(request, Reading::kOnceAtRest);
  if (request.parts.rescan) co_await request.parts.rescan();
  co_return request.Reply(WhatIsNamed(request));
}

Task<Status> GetApps(const Request& request) {
  const Result<AppDirectory*> apps = AppsOf(request);
  if (!apps) co_return apps.error();
  std::string body = fmt::format(R"({{"folder":{},"problem":{},"items":[)",
                                 Trim(JsonLine(json::value(request.parts.settings.sources.apps_dir))),
                                 Trim(JsonLine(json::value((*apps)->problem()))));
  // App by app, so that no tree of them all is ever held.
  const Survey survey = request.Look();
  const char* separator = "";
  for (const std::string& name : survey.node().apps) {
    std::optional<AppReport> report = (*apps)->Report(name);
    if (!report) continue;
    body += std::exchange(separator, ",");
    body += JsonLine(EncodeApp(FactsOfApp(request, survey, std::move(*report)), request.parts.node));
  }
  request.exchange.Respond(200, std::move(body) + "]}\n", kJsonType);
  co_return Status();
}

Task<Status> GetApp(const Request& request) {
  const Result<AppDirectory*> apps = co_await FreshApp(request);
  if (!apps) co_return apps.error();
  AppFacts facts = FactsOfApp(request, request.Look(), *(*apps)->Report(AppNameOf(request)));
  if (request.for_root) facts = co_await WithLastWords(request, std::move(facts));
  co_return request.Reply(EncodeApp(facts, request.parts.node));
}

Task<Status> GetAppWait(const Request& request) {
  const Result<AppGoal> goal = AppGoalOf(request);
  if (!goal) co_return goal.error();
  const Reading reading = goal->kind == AppGoal::Kind::kGone ? Reading::kAtOnce
                          : goal->revision == 0              ? Reading::kOnceAtRest
                                                             : Reading::kNone;
  const Result<AppDirectory*> apps = co_await FreshApp(request, reading);
  // Whoever names a revision has seen the app.
  const bool may_be_gone = request.parts.apps != nullptr && reading != Reading::kOnceAtRest;
  if (!apps && !may_be_gone) co_return apps.error();
  co_await StreamAppProgress(request, *goal);
  co_return Status();
}

Task<Status> GetAppRevision(const Request& request) {
  const Result<AppDirectory*> apps = AppsOf(request);
  if (!apps) co_return apps.error();
  const std::optional<int> number = ParseNumber<int>(request.exchange.segments()[4]);
  if (!number) co_return Error{"a revision must be named by its number", Code::kInvalid};
  const Result<AppPtr> app = co_await (*apps)->LoadRevision(AppNameOf(request), *number);
  if (!app) co_return app.error();
  request.exchange.Respond(200, (*app)->objects, kJsonType);
  co_return Status();
}

Task<Status> PostAppRelease(const Request& request) {
  const std::string& name = AppNameOf(request);
  const Result<AppDirectory*> apps = co_await FreshApp(request, Reading::kAtOnce);
  if (!apps) co_return apps.error();
  if ((*apps)->Report(name)->state == AppReport::State::kStopped) {
    co_return Error{fmt::format("{0} is stopped, so it takes no release. Its folder has the files, and "
                                "`podloopctl start app/{0}` releases them.",
                                name),
                    Code::kAlreadyExists};
  }
  const Result<int> revision = co_await (*apps)->Release(name);
  if (!revision) co_return revision.error();
  // Of two applies at once, only one has its files in the folder.
  if (const std::string_view hash = Trim(request.exchange.request().body); !hash.empty()) {
    const Result<AppPtr> released = co_await (*apps)->LoadRevision(name, *revision);
    if (released && (*released)->hash != hash) {
      co_return Error{fmt::format("the release was superseded: revision {} of {} is made of other files, since its "
                                  "folder has been changed again or is still being written to",
                                  *revision, name),
                      Code::kAlreadyExists};
    }
  }
  co_return request.Reply(json::object{{"name", name}, {"revision", *revision}});
}

Task<Status> PostAppRollback(const Request& request) {
  const Result<AppDirectory*> apps = co_await FreshApp(request);
  if (!apps) co_return apps.error();
  const Result<int> number = co_await (*apps)->Rollback(AppNameOf(request));
  if (!number) co_return number.error();
  const std::optional<AppReport> report = (*apps)->Report(AppNameOf(request));
  const AppRevision* revision = report ? FindRevision(*report, *number) : nullptr;
  co_return request.Reply(json::object{
      {"name", AppNameOf(request)}, {"revision", *number}, {"restores", revision != nullptr ? revision->restores : 0}});
}

Task<Status> PostAppStop(const Request& request) { return SetAppStopped(request, true); }
Task<Status> PostAppStart(const Request& request) { return SetAppStopped(request, false); }

Task<Status> GetVolumes(const Request& request) {
  const Result<AppDirectory*> apps = AppsOf(request);
  if (!apps) co_return apps.error();
  const Result<std::vector<ClaimReport>> claims = co_await (*apps)->Claims();
  if (!claims) co_return claims.error();
  json::array items;
  for (const ClaimReport& each : *claims) {
    if (request.Lists(each.claim.ns, ""))
      items.push_back(EncodeClaim(each, (*apps)->UsersOfClaim(each.claim.ns, each.claim.name)));
  }
  co_return request.Reply(json::object{{"items", std::move(items)}});
}

Task<Status> DeleteVolume(const Request& request) {
  const Result<AppDirectory*> apps = AppsOf(request);
  if (!apps) co_return apps.error();
  const std::string& ns = request.exchange.segments()[2];
  const std::string& name = request.exchange.segments()[3];
  if (const std::vector<std::string> users = (*apps)->UsersOfClaim(ns, name); !users.empty()) {
    co_return Error{fmt::format("{}/{} is in use by {}, so it stays. Delete the app, or release it without the claim.",
                                ns, name, Join(users, ", ")),
                    Code::kAlreadyExists};
  }
  const Status removed = co_await (*apps)->RemoveClaim(ns, name);
  if (!removed) co_return removed;
  co_return request.Reply(json::object{{"namespace", ns}, {"name", name}});
}

}  // namespace podloop::debug
