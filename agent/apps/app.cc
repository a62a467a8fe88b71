#include "agent/apps/app.h"

#include <fmt/format.h>

#include "agent/apps/look.h"
#include "agent/apps/plan/report.h"
#include "agent/apps/plan/wanted_services.h"
#include "agent/releases/pinned_images.h"
#include "api/apps/app_pod.h"

namespace podloop::apps {
namespace {

constexpr Duration kStoreRetry = 2s;

}  // namespace

App::App(Stage& stage, std::string name, StoredApp stored)
    : stage_(stage),
      name_(std::move(name)),
      state_(std::move(stored.state)),
      shown_(state_),
      blueprints_(std::move(stored.blueprints)),
      services_(WantedServices(shown_, blueprints_)),
      poked_(stage.parts.loop),
      committed_(stage.parts.loop) {
  if (!services_.empty()) stage_.parts.services.Set(name_, services_);
  MakePods();
}

Task<> App::Run() {
  while (!shown_.deleting || !shown_.pods.empty()) {
    const uint64_t pokes = pokes_;
    const Scene scene = Look();
    Step step = Plan(std::move(state_), std::move(timings_), scene);
    state_ = std::move(step.state);
    timings_ = std::move(step.timings);
    standings_ = std::move(step.standings);
    for (Failure& failure : step.failures) co_await NoteFailure(std::move(failure));
    const bool changed = state_ != shown_;
    if (changed) co_await Commit();
    for (const Note& note : step.notes) Record(note);
    FollowGate();
    committed_pokes_ = pokes;
    committed_.Notify();
    stage_.on_change(name_);
    if (changed || pokes != pokes_) continue;
    co_await (step.wake_at ? poked_.WaitUntil(*step.wake_at) : poked_.Wait());
  }
  while (true) {
    const Status erased = co_await stage_.records.Erase(name_);
    if (erased) break;
    co_await Sleep(stage_.parts.loop, kStoreRetry);
  }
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
  if (state_.IsChanging() && !services_.empty()) {
    scene.forwards = std::ranges::all_of(parts.services.Report(name_), &std::string::empty, &ServiceReport::problem);
  }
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
  AppState state = state_;
  while (!state.revisions.empty()) {
    const Status stored = co_await stage_.records.Store(name_, state);
    disk_problem_ = stored ? "" : "its state cannot be stored, so nothing changes: " + stored.error().message;
    if (stored) break;
    committed_.Notify();
    stage_.on_change(name_);
    co_await Sleep(stage_.parts.loop, kStoreRetry);
  }
  // A new pod must find the names, and a release is Ready only when its pods get traffic.
  std::vector<WantedService> services = WantedServices(state, blueprints_);
  const bool other_services = services != services_;
  if (other_services) stage_.parts.services.Set(name_, services_ = std::move(services));
  if (other_services || (state.whole != shown_.whole && !services_.empty())) {
    // The Services report a failure themselves, and pods are of more use running than not.
    std::ignore = co_await stage_.parts.services.Flush();
  }
  shown_ = std::move(state);
  MakePods();
  stage_.on_pods();
  std::set<int> in_use = shown_.RevisionsInUse();
  in_use.merge(state_.RevisionsInUse());
  std::erase_if(blueprints_, [&](const auto& entry) { return !in_use.contains(entry.first); });
}

void App::MakePods() {
  std::map<PodUid, PodPtr> pods;
  for (const AppPod& pod : shown_.pods) {
    if (pod.leaving) continue;
    if (auto made = pods_.extract(pod.uid)) {
      pods.insert(std::move(made));
      continue;
    }
    const Workload& workload = *blueprints_.at(pod.revision)->Find(pod.workload);
    const PodIdentity identity{pod.uid, pod.name, pod.version, pod.index, pod.job, pod.created_at};
    pods[pod.uid] = WithImages(MakeAppPod(workload, identity, stage_.parts.node_name), pod.pinned_images);
  }
  pods_ = std::move(pods);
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

std::vector<const Blueprint*> App::ClearedBlueprints() const {
  std::vector<const Blueprint*> cleared;
  for (const int number : std::set{state_.next, state_.running, state_.whole}) {
    if (number != 0 && state_.clearances.contains(number)) cleared.push_back(blueprints_.at(number).get());
  }
  return cleared;
}

const Blueprint* App::BlueprintFor(const PodUid& uid) const {
  const AppPod* pod = shown_.FindPod(uid);
  const auto found = blueprints_.find(pod != nullptr                  ? pod->revision
                                      : gate_ && gate_->IsSample(uid) ? gate_->revision()
                                                                      : 0);
  return found == blueprints_.end() ? nullptr : found->second.get();
}

bool App::MayUseClaim(const std::string& claim) const {
  std::set<int> numbers{state_.next, state_.running, state_.whole};
  for (const AppPod& pod : shown_.pods) {
    if (!pod.counted) numbers.insert(pod.revision);
  }
  return std::ranges::any_of(
      numbers, [&](int number) { return number != 0 && blueprints_.at(number)->ClaimsInUse().contains(claim); });
}

AppReport App::Report(bool explained) const {
  const auto explain = [&](const PodUid& uid) {
    const StatusManager::Entry* entry = stage_.parts.statuses.Find(uid);
    return !explained || entry == nullptr || entry->status.IsReady() ? "" : stage_.parts.explain(uid);
  };
  const std::string obstacle = gate_ && gate_->revision() == shown_.next ? gate_->obstacle() : "";
  AppReport report = Describe({shown_, blueprints_, standings_, stage_.parts.loop.WallNow(), obstacle,
                               stage_.parts.services.Report(name_), explain});
  report.name = name_;
  report.problems = folder_.problems;
  if (!disk_problem_.empty()) report.detail = disk_problem_;
  return report;
}

}  // namespace podloop::apps
