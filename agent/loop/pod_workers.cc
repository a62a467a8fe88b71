#include "agent/loop/pod_workers.h"

#include <algorithm>
#include <array>
#include <functional>

#include "agent/pod/report.h"

namespace podloop {
namespace {

// A hook that is cut off runs again, so it is not worth a long wait.
constexpr Duration kLongestHookDrain = 5s;

// A stop passes from one revision of a manifest to the next, and the next agent must find it with the right one.
// A worker stores nothing before its first look.
void HandOverStop(PodWorker& worker, const Pod& pod, bool parked, PodRecords& records) {
  worker.Take(input::Park{parked});
  const PodState& state = worker.state();
  if (!state.In<stage::Observing>()) return;
  PodRecord record = state.record ? *state.record : PodRecord();
  record.memory.parked = parked;
  records.Save(state.record ? *state.pod : pod, record, /*shown=*/nullptr);
}

// What a static pod that is wanted again under the same UID starts from, once it has been removed.
PodRecord RecordForReturn(const PodState& removed, const Pod& successor) {
  const std::optional<PodEnd>& end = std::get<stage::Removed>(removed.stage).end;
  if (!end || !successor.IsAppJob())
    return {.memory = {.life = removed.memory.life + 1, .parked = removed.memory.parked}};
  PodRecord record = RecordOf(removed);
  record.stage = stage::Ended{*end};
  return record;
}

}  // namespace

PodWorkers::PodWorkers(PodWorker::Surroundings around, const NodeSettings& settings)
    : around_(std::move(around)),
      admitter_(around_, settings, slots_),
      progress_(around_.tools.loop),
      forget_(around_.tools.loop, [this] { ForgetRemoved(); }) {
  around_.admittance = [this](const PodUid& uid) { return admitter_.AdmittanceOf(slots_.at(uid)); };
  around_.on_progress = [this](const PodUid& uid) { OnProgress(uid); };
}

const PodWorker* PodWorkers::Find(const PodUid& uid) const {
  const PodSlot* slot = slots_.Find(uid);
  return slot != nullptr ? slot->worker.get() : nullptr;
}

void PodWorkers::Send(const PodUid& uid, Input input) {
  if (const PodSlot* slot = slots_.Find(uid)) slot->worker->Take(std::move(input));
}

PodSlot& PodWorkers::Create(const PodPtr& pod, std::optional<StoredPod> stored) {
  PodPtr allocated = admitter_.Resume(pod, stored ? stored->record.allocated : PodSizes());
  return slots_.Add(std::make_unique<PodWorker>(around_, std::move(allocated), std::move(stored)));
}

void PodWorkers::CreateWanted(const PodPtr& pod, std::optional<StoredPod> stored) {
  PodSlot& slot = Create(pod, std::move(stored));
  slot.wanted = pod;
  if (open_) return Begin(slot);
  unbegun_.push_back(pod->uid);
}

// An edit removes a manifest's pod and adds another of its name in one batch, or finds its record at start-up.
bool PodWorkers::HasParkedNamesake(const Pod& pod) const {
  if (!pod.IsFromManifest()) return false;
  const auto is_namesake = [&](const Pod& other) {
    return other.uid != pod.uid && other.source == pod.source && other.ns == pod.ns && other.name == pod.name;
  };
  const auto has_worker = [&](const PodSlot* slot) {
    return IsParked(slot->state()) && is_namesake(*slot->state().pod);
  };
  const auto is_stored = [&](const auto& entry) {
    return entry.second.record.memory.parked && is_namesake(*entry.second.pod);
  };
  return std::ranges::any_of(slots_.Named(pod.FullName()), has_worker) ||
         std::ranges::any_of(around_.tools.records.unclaimed(), is_stored);
}

void PodWorkers::Add(const PodPtr& pod) {
  const bool inherits_stop = HasParkedNamesake(*pod);
  if (const PodSlot* slot = slots_.Find(pod->uid)) {
    if (inherits_stop) HandOverStop(*slot->worker, *pod, /*parked=*/true, around_.tools.records);
    return Update(pod);
  }
  std::optional<StoredPod> stored = around_.tools.records.Take(pod->uid);
  if (inherits_stop) {
    if (!stored) stored = {.pod = pod};
    stored->record.memory.parked = true;
    // Ahead of the namesake's next write, which drops the stop.
    around_.tools.records.Save(*pod, stored->record, &stored->shown);
  }
  CreateWanted(pod, std::move(stored));
}

void PodWorkers::Update(const PodPtr& pod) {
  PodSlot& slot = slots_.at(pod->uid);
  // Only an explicit metadata.uid lets a static pod's spec change under it, and then it is a new pod all the same.
  if (pod->IsStatic() && pod->spec_json != slot.state().pod->spec_json) Remove(slot.state().pod);
  slot.wanted = pod;
  if (IsBeingRemoved(slot.state())) return;
  slot.worker->Take(input::Update{admitter_.Allocate(slot, pod)});
  // At once, so that the next resize of the same batch is judged against this one.
  if (slot.promised) admitter_.Account(slot);
}

void PodWorkers::Remove(const PodPtr& pod) {
  PodSlot& slot = slots_.at(pod->uid);
  slot.wanted = nullptr;
  if (IsBeingRemoved(slot.state())) return;
  around_.tools.recorder.Send(pod.get(), {Event::Kind::kPlan, "RemovePod", "no source asks for it"});
  // A forced deletion brings its grace period and the removal at once.
  if (pod->IsBeingDeleted()) slot.worker->Take(input::Update{admitter_.Allocate(slot, pod)});
  slot.worker->Take(input::Stop{StopPurpose::kForRemoval});
  admitter_.Account(slot);
}

void PodWorkers::Reap(const PodPtr& bare_pod) {
  std::optional<StoredPod> stored = around_.tools.records.Take(bare_pod->uid);
  const PodPtr pod = stored ? stored->pod : bare_pod;
  PodSlot& slot = Create(pod, std::move(stored));
  ++around_.tools.metrics.orphans;
  Remove(pod);
  slot.worker->Begin();
}

void PodWorkers::Open() {
  if (std::exchange(open_, true)) return;
  // What runs keeps its place, then what ran before a reboot, and newcomers get what is left.
  const auto& listed = around_.tools.pleg.listed();
  std::multimap<int, PodSlot*> by_claim;
  for (const PodUid& uid : std::exchange(unbegun_, {})) {
    PodSlot& slot = slots_.at(uid);
    const bool runs = listed.contains(uid) && listed.at(uid).live;
    const bool ran = slot.state().record && !slot.state().record->instances.empty();
    by_claim.emplace(runs ? 0 : ran ? 1 : 2, &slot);
  }
  for (const auto& [claim, slot] : by_claim) Begin(*slot);
}

void PodWorkers::Begin(PodSlot& slot) {
  const auto listed = around_.tools.pleg.listed().find(slot.state().pod->uid);
  slot.promised = listed != around_.tools.pleg.listed().end() && listed->second.live;
  admitter_.Judge(slot);
  slot.worker->Begin();
}

Refusals PodWorkers::JudgeEdits(std::span<const PodEdit> settled, std::span<const PodEdit> edits) const {
  Admission room = admitter_.promised();
  // A pod that works is not given up for one that would wait.
  room.RequireDevicePlugins();
  // These may be running, and nothing has been promised to them yet.
  for (const PodUid& uid : unbegun_) {
    if (const PodPtr& pod = slots_.at(uid).wanted) room.Add(pod);
  }
  return JudgeTogether(std::move(room), settled, edits);
}

bool PodWorkers::IsNameWanted(const std::string& full_name) const {
  return std::ranges::any_of(slots_.Named(full_name), [](const PodSlot* slot) { return slot->wanted != nullptr; });
}

void PodWorkers::OnProgress(const PodUid& uid) {
  PodSlot& slot = slots_.at(uid);
  const PodState& state = slot.state();
  progress_.Notify();
  // A stop ends with its pod. An edit has taken it over by now.
  if (!slot.wanted && IsParked(state)) HandOverStop(*slot.worker, *state.pod, /*parked=*/false, around_.tools.records);
  admitter_.NoteProgress(slot);
  if (!state.In<stage::Removed>()) return;
  removed_.insert(uid);
  forget_.Start(0s);
}

void PodWorkers::ForgetRemoved() {
  for (const PodUid& uid : std::exchange(removed_, {})) Forget(uid);
}

void PodWorkers::Forget(const PodUid& uid) {
  const PodSlot& slot = slots_.at(uid);
  const PodPtr successor = slot.wanted;
  // A cluster's pod that returns is the same run, and goes on from its status at the API server.
  std::optional<StoredPod> stored;
  if (successor && successor->IsStatic()) stored = {successor, RecordForReturn(slot.state(), *successor)};
  admitter_.Forget(slot);
  slots_.Erase(uid);
  around_.probes.Remove(uid);
  around_.tools.pleg.Forget(uid);
  around_.tools.images.Forget(uid);
  if (stored && (stored->record.memory.parked || stored->record.HasEnded())) {
    around_.tools.records.Save(*successor, stored->record, /*shown=*/nullptr);
  } else {
    around_.tools.records.Erase(uid);
  }
  around_.status.Remove(uid);
  progress_.Notify();
  if (successor) CreateWanted(successor, std::move(stored));
}

std::optional<Cause> PodWorkers::Restart(const PodUid& uid, std::string why) {
  PodSlot& slot = slots_.at(uid);
  if (!slot.promised) {
    if (std::optional<Cause> refusal = WouldRefuse(*slot.state().pod)) return refusal;
  }
  slot.promised = true;
  slot.refusal.reset();
  slot.worker->Take(input::Restart{std::move(why)});
  admitter_.Account(slot);
  return std::nullopt;
}

void PodWorkers::Park(const PodUid& uid, bool parked) {
  Send(uid, input::Park{parked});
  // It may now preempt.
  if (!parked) admitter_.Judge(slots_.at(uid));
  ReconsiderSoon();
}

void PodWorkers::RetryAll() {
  for (const auto& [uid, slot] : slots_.all()) slot.worker->Take(input::Update{slot.state().pod});
  ReconsiderSoon();
}

void PodWorkers::Retry(const PodUid& uid) {
  if (const PodWorker* worker = Find(uid)) Send(uid, input::Update{worker->state().pod});
}

Task<> PodWorkers::Drain() {
  around_.draining = true;
  const TimePoint hooks_until = around_.tools.loop.Now() + kLongestHookDrain;
  const auto starts = [](const PodState& state) {
    return state.FindJob<job::RunSandbox>() != nullptr || state.FindJob<job::StartContainer>() != nullptr;
  };
  for (const PodUid& uid : Uids()) {
    co_await Await(uid, std::not_fn(starts));
    co_await Await(
        uid, [](const PodState& state) { return state.FindJob<job::RunPostStart>() == nullptr; }, hooks_until);
  }
}

std::vector<PodUid> PodWorkers::Uids() const {
  std::vector<PodUid> uids;
  uids.reserve(slots_.all().size());
  for (const auto& [uid, slot] : slots_.all()) uids.push_back(uid);
  return uids;
}

std::optional<PodView> PodWorkers::View(const PodUid& uid) const {
  if (Find(uid) == nullptr) return std::nullopt;
  const PodSlot& slot = slots_.at(uid);
  if (slot.wanted && IsBeingRemoved(slot.state())) return PodView{.pod = slot.wanted, .stage = PodStage::kQueued};
  PodView view = slot.worker->View();
  view.wanted = slot.wanted != nullptr;
  // Its earlier version is still stopping.
  if (view.IsStopped() && slots_.IsNameTaken(slot)) view.obstacle.reset();
  return view;
}

Task<bool> PodWorkers::Await(PodUid uid, std::function<bool(const PodState&)> holds, TimePoint deadline) {
  while (const PodWorker* worker = Find(uid)) {
    if (worker->is_committed() && holds(worker->state())) break;
    const bool woken = co_await (deadline == TimePoint::max() ? progress_.Wait() : progress_.WaitUntil(deadline));
    if (!woken) co_return false;
  }
  co_return true;
}

void PodWorkers::WriteMetrics(MetricsWriter& writer) const {
  std::array<int, 2> desired{};
  std::array<int, 2> active{};
  for (const auto& [uid, slot] : slots_.all()) {
    const size_t kind = slot.state().pod->IsFromManifest() ? 1 : 0;
    desired.at(kind) += slot.wanted ? 1 : 0;
    active.at(kind) += slot.wanted && (slot.promised || HoldsRoom(slot.state())) ? 1 : 0;
  }
  const auto add = [&](const std::array<int, 2>& counts) {
    writer.Add(counts[0], {{"static", ""}});
    writer.Add(counts[1], {{"static", "true"}});
  };
  writer.Gauge("kubelet_desired_pods", "Pods that a source asks for.");
  add(desired);
  writer.Gauge("kubelet_active_pods", "Desired pods that are admitted and have not ended.");
  add(active);
}

}  // namespace podloop
