#include "agent/pod/pod_worker.h"

#include "agent/pod/migration.h"
#include "agent/pod/observe.h"
#include "agent/pod/record_codec.h"
#include "agent/pod/report.h"

namespace podloop {
namespace {

// Until then the record would say nothing that a new agent does not assume.
bool HasPast(const PodRecord& record) {
  return !record.instances.empty() || record.memory.life > 0 || !record.memory.condemned.empty() ||
         !record.memory.discarded.empty() || record.memory.parked || std::holds_alternative<stage::Ended>(record.stage);
}

void AddResourceHealth(const Allocators& allocators, const Pod& pod, PodStatus& status) {
  for (auto* list : {&status.init_containers, &status.containers}) {
    for (ContainerStatus& shown : *list) {
      shown.resource_health = allocators.HoldingsOf(pod, *pod.FindContainer(shown.name)).health;
    }
  }
}

}  // namespace

PodWorker::PodWorker(const Surroundings& around, PodPtr pod, std::optional<StoredPod> stored)
    : around_(around),
      state_{.pod = std::move(pod)},
      runner_(around.tools, around.node, state_),
      has_record_(stored.has_value()),
      seen_at_(around.tools.loop.Now()),
      commit_(around.tools.loop, [this] { Commit(); }),
      wake_(around.tools.loop, [this] { around_.on_due(state_.pod->uid); }) {
  const PodStatus* told = state_.pod->api_status.get();
  const bool ended_here = stored && stored->record.HasEnded();
  if (told != nullptr && (!stored || (IsTerminal(told->phase) && !ended_here))) {
    stored = {state_.pod, RecordFromStatus(*told), *told};
  }
  if (!stored) return;
  state_.record = std::make_shared<const PodRecord>(std::move(stored->record));
  earlier_status_ = std::make_unique<const PodStatus>(std::move(stored->shown));
}

void PodWorker::Begin() {
  begun_ = true;
  Take(input::Sync());
}

void PodWorker::Take(Input input) {
  const JobTools& tools = around_.tools;
  const PodUid uid = state_.pod->uid;
  if (!record_before_) record_before_ = std::make_unique<const PodRecord>(RecordOf(state_));
  const PodFacts facts{.now = tools.loop.Now(),
                       .wall_now = tools.loop.WallNow(),
                       .settings = around_.settings,
                       .node = around_.node,
                       .runtime = around_.monitor.health().status,
                       .admittance = around_.admittance(uid),
                       .health = around_.probes.HealthOf(uid),
                       .gone = tools.pleg.Gone(uid),
                       .stale = tools.pleg.IsStale(uid),
                       .draining = around_.draining,
                       .needs_reservation = tools.allocators.AreNeededBy(*state_.pod),
                       .holds_reservation = tools.allocators.Hold(uid),
                       .from_local_copy = !state_.pod->IsStatic() && around_.runs_local_copy()};
  const int life = state_.memory.life;
  Step step = Next(std::move(state_), std::move(input), facts);
  state_ = std::move(step.state);
  std::ranges::move(step.effects, std::back_inserter(effects_));
  // A restart skips the back-off of pulls as well.
  if (state_.memory.life != life) tools.images.Forget(uid);
  if (step.wake_at) {
    wake_.StartAt(*step.wake_at);
  } else {
    wake_.Stop();
  }
  if (begun_ && !commit_.due()) commit_.StartFirst();
}

// The status is given and the record queued before any job begins, so that the gate waits for the intent behind it and
// for the traffic that the status turns away.
void PodWorker::Commit() {
  if (!state_.In<stage::Observing>() && !state_.In<stage::Removed>()) {
    SyncProbes();
    Save(Publish());
  }
  record_before_.reset();
  for (Effect& effect : std::exchange(effects_, {})) CarryOut(std::move(effect));
  std::erase_if(jobs_, [](const auto& job) { return job.second.empty(); });

  const TimePoint now = around_.tools.loop.Now();
  if (!state_.jobs.empty()) {
    busy_since_ = busy_since_.value_or(now);
  } else if (const auto since = std::exchange(busy_since_, std::nullopt)) {
    around_.tools.metrics.syncs.Observe(now - *since);
    runner_.Rest();
  }
  around_.on_progress(state_.pod->uid);
}

void PodWorker::SyncProbes() {
  const PodUid& uid = state_.pod->uid;
  if (!state_.In<stage::Running>() && !state_.In<stage::Stopping>()) return around_.probes.Remove(uid);
  around_.probes.Sync(state_.pod, ProbeTargetsOf(state_), runner_.ProbeAddress());
  if (state_.In<stage::Stopping>()) around_.probes.StopKillingProbes(uid);
}

// True if a part of the status or the pod has changed that is stored with the record.
bool PodWorker::Publish() {
  const StatusManager::Entry* entry = around_.status.Find(state_.pod->uid);
  if (entry == nullptr && !HasFirstStatus(state_)) return false;
  const PodStatus* last = entry != nullptr ? &entry->status : earlier_status_.get();
  PodStatus status = StatusOf(state_, around_.monitor.health().version.runtime_name, around_.node, last);
  const bool holds = around_.tools.allocators.Hold(state_.pod->uid);
  if (holds && !IsTerminal(status.phase)) AddResourceHealth(around_.tools.allocators, *state_.pod, status);
  if (entry != nullptr && last->phase == Phase::kPending && status.phase == Phase::kRunning) {
    around_.tools.metrics.pod_starts.Observe(around_.tools.loop.Now() - seen_at_);
  }
  const bool is_stored = entry != nullptr && StoredAlike(*entry->pod, *state_.pod) && ShownAlike(entry->status, status);
  around_.status.SetPodStatus(state_.pod, std::move(status), earlier_status_.get());
  around_.status.SetLeaving(state_.pod->uid, IsLeaving(state_));
  around_.status.SetHolding(state_.pod->uid, holds);
  around_.status.SetFinished(state_.pod->uid, IsFinished(state_) && !holds);
  earlier_status_.reset();
  return !is_stored;
}

void PodWorker::Save(bool status_changed) {
  const PodRecord record = RecordOf(state_);
  has_record_ |= HasPast(record);
  if (!has_record_ || (!status_changed && record == *record_before_)) return;
  const StatusManager::Entry* entry = around_.status.Find(state_.pod->uid);
  around_.tools.records.Save(*state_.pod, record, entry != nullptr ? &entry->status : earlier_status_.get());
}

void PodWorker::CarryOut(Effect effect) {
  if (auto* begin = std::get_if<effect::Begin>(&effect)) {
    // A later input of the same batch may have cancelled it.
    if (FindById(state_.jobs, begin->id) != nullptr) jobs_[begin->id].Spawn(RunJob(begin->id, std::move(begin->job)));
  } else if (const auto* cancel = std::get_if<effect::Cancel>(&effect)) {
    jobs_.erase(cancel->id);
  } else {
    around_.tools.recorder.Send(state_.pod.get(), std::get<Event>(effect));
  }
}

Task<> PodWorker::RunJob(JobId id, Job job) {
  input::JobEnded ended = co_await runner_.Run(id, std::move(job));
  if (ended.result.status.Is(Code::kUnavailable)) around_.monitor.CheckSoon();
  Take(std::move(ended));
}

bool PodWorker::IsCurrent(const ContainerId& id) const {
  const Instance* instance = FindById(state_.seen.instances, id);
  if (instance == nullptr || !IsProbed(state_, *instance) || IsHalted(state_, *instance)) return false;
  return !instance->notes.stop || instance->notes.stop->cause == StopCause::kPodEnds;
}

PodView PodWorker::View() const {
  PodView view = ViewOf(state_);
  if (std::string call = around_.tools.allocators.Activity(state_.pod->uid); !call.empty())
    view.activity = std::move(call);
  const StatusManager::Entry* entry = around_.status.Find(state_.pod->uid);
  if (entry != nullptr) {
    view.status = &entry->status;
  } else if (!state_.pod->spec.containers.empty()) {
    view.stage = PodStage::kObserving;
  }
  for (auto& [name, obstacle] : view.container_obstacles) {
    const Container* container = state_.pod->FindContainer(name);
    if (container == nullptr) continue;
    if (const auto pull = around_.tools.images.RetryAt(state_.pod->uid, container->image)) obstacle.retry_at = pull;
  }
  return view;
}

}  // namespace podloop
