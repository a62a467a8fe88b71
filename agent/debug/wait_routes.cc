#include <fmt/core.h>

#include <algorithm>

#include "agent/debug/changes.h"
#include "agent/debug/closer_look.h"

namespace podloop::debug {
namespace {

constexpr Duration kAppearanceLimit = 5s;

struct PodStanding {
  PodName pod;
  Progress progress;
  size_t matched = 1;  // The pods that it speaks for.
};

Result<Goal> GoalOf(const Request& request) {
  const std::string_view goal = request.Get("for");
  if (goal == "ready") return Goal::kReady;
  if (goal == "finished") return Goal::kFinished;
  if (goal == "stopped") return Goal::kStopped;
  return Error{"`for` must be ready, finished or stopped", Code::kInvalid};
}

// A line for each change in what `look` finds, until that is final.
Task<> StreamProgress(const Request& request, Goal goal, std::function<PodStanding()> look) {
  using enum Progress::State;
  Changes changes(request);
  TimePoint last_seen = request.parts.loop.Now();
  std::string shown;
  for (Status sent = co_await request.exchange.BeginStream(200, kJsonLines); sent; co_await changes.Next(20ms)) {
    PodStanding standing = look();
    Progress& progress = standing.progress;
    if (progress.state != kAbsent) last_seen = request.parts.loop.Now();
    if (request.parts.loop.Now() - last_seen > kAppearanceLimit) progress.state = kHopeless;
    const bool last = progress.state == kReached || progress.state == kHopeless || request.Has("once");
    if (last && standing.matched > 0 && progress.finding.tone == Tone::kBad) {
      CloserLook closer_look = co_await LookCloser(request, standing.pod);
      Finding closer = Judge(With(request.Look().FactsOf(standing.pod), std::move(closer_look)), goal).finding;
      if (closer.reason == progress.finding.reason) progress.finding = std::move(closer);
    }
    json::object encoded = EncodeProgress(standing.pod, progress);
    encoded["matched"] = standing.matched;
    const std::string line = JsonLine(encoded);
    if (line != std::exchange(shown, line)) sent = co_await request.exchange.Write(line);
    if (last) break;
  }
}

PodStanding StandingOfAll(const Request& request, Goal goal) {
  const Survey survey = request.Look();
  const Result<std::vector<PodName>> selected = SelectedPods(request, survey);
  std::vector<PodName> names;
  std::vector<Progress> all;
  for (const PodName& name : selected ? *selected : std::vector<PodName>()) {
    const Facts facts = survey.FactsOf(name);
    // One that a release has replaced will never be ready.
    if (!facts.view->wanted || facts.view->pod->IsBeingDeleted()) continue;
    names.push_back(name);
    all.push_back(Judge(facts, goal));
  }
  if (all.empty()) {
    const Finding none{Tone::kBad,
                       "NotFound",
                       fmt::format("No pod has the labels {}.", request.Get("labelSelector")),
                       {},
                       "`podloopctl pods -A` lists the pods, and `podloopctl describe POD` shows one's labels."};
    return {{}, {Progress::State::kAbsent, none}, 0};
  }
  const size_t index = FurthestBehind(all);
  return {names[index], all[index], all.size()};
}

// So that a manifest written just before the request counts.
Task<> AwaitManifests(const Request& request) {
  const DebugParts& parts = request.parts;
  if (!parts.rescan) co_return;
  co_await parts.rescan();
  const std::vector<std::string> names = parts.releases.Names();
  for (const std::string& name : names) co_await parts.releases.Settle(name);
  const auto all_arrived = [&] {
    const Survey survey = request.Look();
    return std::ranges::all_of(names, [&](const std::string& name) {
      const size_t slash = name.find('/');
      return HasArrived(survey.FactsOf({name.substr(0, slash), name.substr(slash + 1)}));
    });
  };
  for (int look = 0; look < 20 && !all_arrived(); ++look) co_await Sleep(parts.loop, 10ms);
}

}  // namespace

Task<Status> GetWait(const Request& request) {
  const Result<Goal> goal = GoalOf(request);
  if (!goal) co_return goal.error();
  Result<PodName> name = co_await FreshTarget(request);
  if (!name) co_return name.error();
  const auto look = [&] {
    const Survey survey = request.Look();
    // One that is absent may turn up in another namespace, or from an app or the cluster.
    if (!survey.Has(*name)) {
      Result<PodName> again = survey.Resolve(request.Get("namespace"), request.exchange.segments()[2]);
      if (again) name = std::move(again);
    }
    return PodStanding{*name, Judge(survey.FactsOf(*name), *goal)};
  };
  co_await StreamProgress(request, *goal, look);
  co_return Status();
}

Task<Status> GetWaitForAll(const Request& request) {
  const Result<Goal> goal = GoalOf(request);
  if (!goal) co_return goal.error();
  if (const auto selected = SelectedPods(request, request.Look()); !selected) co_return selected.error();
  co_await AwaitManifests(request);
  const auto look = [&] { return StandingOfAll(request, *goal); };
  co_await StreamProgress(request, *goal, look);
  co_return Status();
}

}  // namespace podloop::debug
