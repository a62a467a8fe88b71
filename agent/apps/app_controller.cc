#include "agent/apps/app_controller.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/apps/look.h"
#include "agent/apps/plan/report.h"

namespace podloop::apps {

AppController::AppController(Stage& stage, std::string name, StoredApp stored)
    : stage_(stage),
      name_(std::move(name)),
      draft_(std::move(stored.state)),
      blueprints_(std::move(stored.blueprints)),
      publisher_(stage, name_, draft_, blueprints_),
      poked_(stage.parts.loop),
      committed_(stage.parts.loop) {}

Task<> AppController::Run() {
  while (!state().deleting || !state().pods.empty()) {
    if (draft_.whole != 0 && draft_.running != draft_.whole) co_await AwaitRules();
    const uint64_t pokes = pokes_;
    const Scene scene = Look();
    Step step = Plan(std::move(draft_), std::move(timings_), scene);
    draft_ = std::move(step.state);
    timings_ = std::move(step.timings);
    standings_ = std::move(step.standings);
    for (Failure& failure : step.failures) co_await NoteFailure(std::move(failure));
    const bool changed = draft_ != state();
    if (changed) co_await Commit();
    for (const Note& note : step.notes) Record(note);
    FollowGate();
    co_await StopAndStartPods(step);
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

// An old pod goes only once it is known whether its successor gets traffic.
Task<> AppController::AwaitRules() {
  // The Services report a failure themselves, and try again at their own pace.
  if (!publisher_.has_services() || !ServiceProblem().empty()) co_return;
  std::ignore = co_await stage_.parts.services.Flush();
}

// A release answers only for what the gate would refuse it for: not for a clash that it has inherited, nor for one of
// the old Services and ports that stay until it is Ready.
std::string AppController::ServiceProblem() const {
  const ServiceSink& services = stage_.parts.services;
  if (draft_.running == 0 || FirstProblemOf(services.Report(name_)).empty()) return "";
  std::span<const ServicePtr> before;
  if (draft_.whole != 0) before = blueprints_.at(draft_.whole)->spec().services;
  const Status able = services.Check(name_, blueprints_.at(draft_.running)->spec().services, before);
  return able ? "" : able.error().message;
}

Scene AppController::Look() {
  const AppParts& parts = stage_.parts;
  const AppRevision* running = draft_.Find(draft_.running);
  const bool on_trial =
      !draft_.stopped && running != nullptr && (draft_.going_back || running->outcome == AppRevision::Outcome::kOpen);
  trial_clock_ = on_trial ? stage_.clock.Watch() : nullptr;
  Scene scene{name_, blueprints_, {}, parts.loop.Now(), stage_.clock.Now(), parts.loop.WallNow()};
  for (const AppPod& pod : draft_.pods) scene.pods[pod.uid] = LookAt(parts, pod);
  if (draft_.IsChanging() && publisher_.has_services()) scene.service_problem = ServiceProblem();
  const auto adopts_pods = [](const JobRun& run) { return run.in_doubt && run.IsOpen(); };
  if (draft_.whole == 0 || std::ranges::any_of(draft_.runs, adopts_pods)) scene.strays = FindStrays(parts);
  return scene;
}

Task<> AppController::NoteFailure(Failure failure) {
  Explanation explanation = co_await ExplainFailure(stage_.parts, std::move(failure.pods));
  if (draft_.Find(failure.revision) == nullptr) co_return;
  AppRevision& revision = draft_.At(failure.revision);
  if (!explanation.sentence.empty()) revision.cause += "; " + explanation.sentence;
  revision.evidence = std::move(explanation.evidence);
  const std::string sequel = draft_.whole == 0 ? "" : fmt::format(", so revision {} runs", draft_.whole);
  Record({true, "ReleaseFailed", fmt::format("revision {} has failed{}: {}", revision.number, sequel, revision.cause)});
}

Task<> AppController::Commit() {
  Task<> publishing = publisher_.Publish(draft_, [this] {
    committed_.Notify();
    stage_.on_change(name_);
  });
  co_await std::move(publishing);
  // The pods could do nothing for the release while it waited for the disk.
  for (auto& [title, progress] : timings_.progress) {
    if (progress.stalled_at) progress.stalled_at = stage_.clock.Now();
  }
  std::set<int> in_use = state().RevisionsInUse();
  in_use.merge(draft_.RevisionsInUse());
  std::erase_if(blueprints_, [&](const auto& entry) { return !in_use.contains(entry.first); });
}

// The operator may have changed their mind while the step was being stored.
Task<> AppController::StopAndStartPods(const Step& step) {
  std::vector<Task<>> requests;
  for (const PodUid& uid : draft_.stopped ? step.to_stop : step.to_start)
    requests.push_back(draft_.stopped ? StopPod(uid) : StartPod(uid));
  co_await WhenAll(stage_.parts.loop, std::move(requests));
}

// The next step sees from the pod's status whether to ask again.
Task<> AppController::StopPod(PodUid uid) { std::ignore = co_await stage_.parts.pods.Stop(std::move(uid)); }

Task<> AppController::StartPod(PodUid uid) {
  const Status started = co_await stage_.parts.pods.Start(uid);
  if (!started) co_return;
  std::ranges::find(draft_.pods, uid, &AppPod::uid)->parked = false;
  Poke();
}

void AppController::FollowGate() {
  const int next = draft_.next;
  if (next == 0 || draft_.deleting || draft_.clearances.contains(next)) return gate_.reset();
  if (gate_ && gate_->revision() == next) return;
  ReleaseGate::Subject subject{name_, next, blueprints_.at(next)};
  if (draft_.running != 0) subject.running = blueprints_.at(draft_.running);
  if (draft_.whole != 0) subject.whole = blueprints_.at(draft_.whole);
  const auto restored = draft_.clearances.find(draft_.At(next).restores);
  if (restored != draft_.clearances.end()) subject.restored_images = restored->second.image_ids;
  gate_ = std::make_unique<ReleaseGate>(stage_, std::move(subject), [this, next](Clearance clearance) {
    if (draft_.next == next) draft_.clearances[next] = std::move(clearance);
    Poke();
  });
}

void AppController::AddRevision(int number, AppPtr spec) {
  stage_.records.AddRevision(name_, number, *spec, draft_.salt);
  blueprints_[number] = std::make_shared<Blueprint>(std::move(spec), draft_.salt);
}

void AppController::Poke() {
  ++pokes_;
  poked_.Notify();
}

Task<Status> AppController::AwaitCommit() {
  Poke();
  const uint64_t mine = pokes_;
  while (committed_pokes_ < mine && !deleted_) {
    co_await committed_.Wait();
    if (!publisher_.problem().empty()) co_return Error{publisher_.problem() + "; it takes effect once the disk works"};
  }
  co_return {};
}

void AppController::Record(const Note& note) {
  stage_.parts.recorder.Send(nullptr, {.kind = note.warning ? Event::Kind::kWarning : Event::Kind::kNormal,
                                       .reason = note.reason,
                                       .message = note.message,
                                       .app = name_});
}

// What is not on disk yet may never be.
std::set<int> AppController::LiveRevisions() const {
  std::set<int> numbers = publisher_.live_revisions();
  numbers.merge(draft_.LiveRevisions());
  return numbers;
}

std::vector<const Blueprint*> AppController::ClearedBlueprints() const {
  std::vector<const Blueprint*> cleared;
  for (const int number : LiveRevisions()) {
    if (draft_.clearances.contains(number)) cleared.push_back(blueprints_.at(number).get());
  }
  return cleared;
}

const Blueprint* AppController::BlueprintFor(const PodUid& uid) const {
  int revision = gate_ && gate_->IsSample(uid) ? gate_->revision() : 0;
  if (const AppPod* pod = state().FindPod(uid)) revision = pod->revision;
  const auto found = blueprints_.find(revision);
  return found == blueprints_.end() ? nullptr : found->second.get();
}

bool AppController::MayUseClaim(const std::string& claim) const {
  std::set<int> numbers = LiveRevisions();
  for (const AppPod& pod : state().pods) {
    if (!pod.counted) numbers.insert(pod.revision);
  }
  return std::ranges::any_of(numbers,
                             [&](int number) { return blueprints_.at(number)->ClaimsInUse().contains(claim); });
}

AppReport AppController::Report(bool explained) const {
  const auto explain = [&](const PodUid& uid) {
    const StatusManager::Entry* entry = stage_.parts.statuses.Find(uid);
    return !explained || entry == nullptr || entry->status.IsReady() ? "" : stage_.parts.explain(uid);
  };
  const std::string obstacle = gate_ && gate_->revision() == state().next ? gate_->obstacle() : "";
  AppReport report = Describe({state(), blueprints_, standings_, stage_.parts.loop.WallNow(), obstacle,
                               stage_.parts.services.Report(name_), explain});
  report.name = name_;
  const bool proposed = draft_.folder_hash != state().folder_hash || (draft_.next != 0 && draft_.next != state().next);
  // Or the last revision would pass for the outcome of an edit that is not on disk yet.
  if (proposed && !state().stopped && !draft_.deleting) {
    report.state = AppReport::State::kChecking;
    report.detail.clear();
    report.wanted = draft_.next != 0 ? draft_.next : draft_.folder_revision;
    if (state().Find(report.wanted) == nullptr && draft_.Find(report.wanted) != nullptr) {
      report.revisions.push_back({.number = report.wanted, .created_at = draft_.Find(report.wanted)->created_at});
    }
  }
  report.refused = report.state == AppReport::State::kWaiting && gate_ && gate_->is_refused();
  if (!publisher_.problem().empty()) report.detail = publisher_.problem();
  return report;
}

}  // namespace podloop::apps
