#include "agent/apps/app.h"

#include <fmt/format.h>

#include "agent/apps/look.h"
#include "agent/apps/plan/report.h"

namespace podloop::apps {

App::App(Stage& stage, std::string name, StoredApp stored)
    : stage_(stage),
      name_(std::move(name)),
      state_(std::move(stored.state)),
      blueprints_(std::move(stored.blueprints)),
      publisher_(stage, name_, state_, blueprints_),
      poked_(stage.parts.loop),
      committed_(stage.parts.loop) {}

Task<> App::Run() {
  while (!state().deleting || !state().pods.empty()) {
    const uint64_t pokes = pokes_;
    const Scene scene = Look();
    Step step = Plan(std::move(state_), std::move(timings_), scene);
    state_ = std::move(step.state);
    timings_ = std::move(step.timings);
    standings_ = std::move(step.standings);
    for (Failure& failure : step.failures) co_await NoteFailure(std::move(failure));
    const bool changed = state_ != state();
    if (changed) co_await Commit();
    for (const Note& note : step.notes) Record(note);
    FollowGate();
    committed_pokes_ = pokes;
    committed_.Notify();
    stage_.on_change(name_);
    if (changed || pokes != pokes_) continue;
    co_await (step.wake_at ? poked_.WaitUntil(*step.wake_at) : poked_.Wait());
  }
  co_await publisher_.Erase();
  deleted_ = true;
  committed_.Notify();
  Record({.reason = "Deleted", .message = "its pods have gone, and its claims are kept"});
  stage_.on_change(name_);
}

Scene App::Look() {
  const AppParts& parts = stage_.parts;
  const AppRevision* running = state_.Find(state_.running);
  const bool on_trial =
      !state_.stopped && running != nullptr && (state_.going_back || running->outcome == AppRevision::Outcome::kOpen);
  trial_clock_ = on_trial ? stage_.clock.Watch() : nullptr;
  Scene scene{name_, blueprints_, {}, parts.loop.Now(), stage_.clock.Now(), parts.loop.WallNow()};
  for (const AppPod& pod : state_.pods) scene.pods[pod.uid] = LookAt(parts, pod);
  if (state_.IsChanging() && publisher_.has_services()) {
    scene.forwards = std::ranges::all_of(parts.services.Report(name_), &std::string::empty, &ServiceReport::problem);
  }
  if (state_.whole == 0) scene.strays = FindStrays(parts);
  return scene;
}

Task<> App::NoteFailure(Failure failure) {
  Explanation explanation = co_await ExplainFailure(stage_.parts, std::move(failure.pods));
  if (state_.Find(failure.revision) == nullptr) co_return;
  AppRevision& revision = state_.At(failure.revision);
  if (!explanation.sentence.empty()) revision.cause += "; " + explanation.sentence;
  revision.evidence = std::move(explanation.evidence);
  const std::string sequel = state_.whole == 0 ? "" : fmt::format(", so revision {} runs", state_.whole);
  Record({true, "ReleaseFailed", fmt::format("revision {} has failed{}: {}", revision.number, sequel, revision.cause)});
}

Task<> App::Commit() {
  Task<> publishing = publisher_.Publish(state_, [this] {
    committed_.Notify();
    stage_.on_change(name_);
  });
  co_await std::move(publishing);
  // The pods could do nothing for the release while it waited for the disk.
  for (auto& [title, progress] : timings_.progress) {
    if (progress.stalled_at) progress.stalled_at = stage_.clock.Now();
  }
  std::set<int> in_use = state().RevisionsInUse();
  in_use.merge(state_.RevisionsInUse());
  std::erase_if(blueprints_, [&](const auto& entry) { return !in_use.contains(entry.first); });
}

void App::FollowGate() {
  const int next = state_.next;
  if (next == 0 || state_.deleting || state_.clearances.contains(next)) return gate_.reset();
  if (gate_ && gate_->revision() == next) return;
  ReleaseGate::Subject subject{name_, next, blueprints_.at(next)};
  if (state_.running != 0) subject.running = blueprints_.at(state_.running);
  const auto restored = state_.clearances.find(state_.At(next).restores);
  if (restored != state_.clearances.end()) subject.restored_images = restored->second.image_ids;
  gate_ = std::make_unique<ReleaseGate>(stage_, std::move(subject), [this, next](Clearance clearance) {
    if (state_.next == next) state_.clearances[next] = std::move(clearance);
    Poke();
  });
}

void App::Poke() {
  ++pokes_;
  poked_.Notify();
}

void App::Record(const Note& note) {
  stage_.parts.recorder.Send(nullptr, {.kind = note.warning ? Event::Kind::kWarning : Event::Kind::kNormal,
                                       .reason = note.reason,
                                       .message = note.message,
                                       .app = name_});
}

// What is not on disk yet may never be.
std::set<int> App::LiveRevisions() const {
  std::set<int> numbers = publisher_.live_revisions();
  numbers.merge(state_.LiveRevisions());
  return numbers;
}

std::vector<const Blueprint*> App::ClearedBlueprints() const {
  std::vector<const Blueprint*> cleared;
  for (const int number : LiveRevisions()) {
    if (state_.clearances.contains(number)) cleared.push_back(blueprints_.at(number).get());
  }
  return cleared;
}

const Blueprint* App::BlueprintFor(const PodUid& uid) const {
  const AppPod* pod = state().FindPod(uid);
  const auto found = blueprints_.find(pod != nullptr                  ? pod->revision
                                      : gate_ && gate_->IsSample(uid) ? gate_->revision()
                                                                      : 0);
  return found == blueprints_.end() ? nullptr : found->second.get();
}

bool App::MayUseClaim(const std::string& claim) const {
  std::set<int> numbers = LiveRevisions();
  for (const AppPod& pod : state().pods) {
    if (!pod.counted) numbers.insert(pod.revision);
  }
  return std::ranges::any_of(numbers,
                             [&](int number) { return blueprints_.at(number)->ClaimsInUse().contains(claim); });
}

AppReport App::Report(bool explained) const {
  const auto explain = [&](const PodUid& uid) {
    const StatusManager::Entry* entry = stage_.parts.statuses.Find(uid);
    return !explained || entry == nullptr || entry->status.IsReady() ? "" : stage_.parts.explain(uid);
  };
  const std::string obstacle = gate_ && gate_->revision() == state().next ? gate_->obstacle() : "";
  AppReport report = Describe({state(), blueprints_, standings_, stage_.parts.loop.WallNow(), obstacle,
                               stage_.parts.services.Report(name_), explain});
  report.name = name_;
  report.problems = folder_.problems;
  const bool proposed = state_.folder_hash != state().folder_hash || (state_.next != 0 && state_.next != state().next);
  // Or the last revision would pass for the outcome of an edit that is not on disk yet.
  if (proposed && !state().stopped && !state_.deleting) {
    report.state = AppReport::State::kChecking;
    report.detail.clear();
    report.wanted = state_.next != 0 ? state_.next : state_.folder_revision;
    if (state().Find(report.wanted) == nullptr && state_.Find(report.wanted) != nullptr) {
      report.revisions.push_back({.number = report.wanted, .created_at = state_.Find(report.wanted)->created_at});
    }
  }
  report.refused = report.state == AppReport::State::kWaiting && gate_ && gate_->is_refused();
  if (!publisher_.problem().empty()) report.detail = publisher_.problem();
  return report;
}

}  // namespace podloop::apps
