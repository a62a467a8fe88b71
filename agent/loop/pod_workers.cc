#include "agent/loop/pod_workers.h"

#include <algorithm>

#include "agent/pod/planner.h"
#include "agent/pod/relief.h"
#include "agent/pod/report.h"
#include "api/pod_facts.h"
#include "api/restart_policy.h"

namespace podloop {
namespace {

// A hook that is cut off runs again, so it is not worth a long wait.
constexpr Duration kLongestHookDrain = 5s;
constexpr Duration kLongestFirstLook = 30s;

// Also while its sidecars are still stopping.
bool HasEnded(const PodState& state) { return EndOf(state.stage) != nullptr || IsOver(state); }

// A worker stores nothing before its first look, and the next agent would hand the stop to the pod's namesake.
void Unpark(PodWorker& worker, PodRecords& records) {
  worker.Take(input::Park{false});
  if (!worker.state().record) return;
  PodRecord record = *worker.state().record;
  record.memory.parked = false;
  records.Save(*worker.state().pod, record, /*shown=*/nullptr);
}

// What a static pod that is wanted again under the same UID starts from, once it has been removed.
PodRecord RecordForReturn(const PodState& removed, const Pod& successor) {
  const std::optional<PodEnd>& end = std::get<stage::Removed>(removed.stage).end;
  if (!end || !IsAppJob(successor))
    return {.memory = {.life = removed.memory.life + 1, .parked = removed.memory.parked}};
  PodRecord record = RecordOf(removed);
  record.stage = stage::Ended{*end};
  return record;
}

}  // namespace

PodWorkers::PodWorkers(PodWorker::Surroundings around, const NodeSettings& settings)
    : around_(std::move(around)),
      room_(around_.node, settings, around_.monitor.health(), around_.tools.allocators),
      resizes_(settings, room_, around_.tools.recorder),
      progress_(around_.tools.loop),
      reconsider_(around_.tools.loop, [this] { Reconsider(); }) {
  around_.admittance = [this](const PodUid& uid) { return AdmittanceOf(uid); };
  around_.on_progress = [this](const PodUid& uid) { OnProgress(uid); };
}

const PodWorker* PodWorkers::Find(const PodUid& uid) const {
  const auto found = slots_.find(uid);
  return found == slots_.end() ? nullptr : found->second.worker.get();
}

void PodWorkers::Send(const PodUid& uid, Input input) {
  if (const auto found = slots_.find(uid); found != slots_.end()) found->second.worker->Take(std::move(input));
}

PodWorkers::Slot& PodWorkers::Create(const PodPtr& pod, std::optional<StoredPod> stored) {
  Slot& slot = slots_[pod->uid];
  PodPtr allocated = resizes_.Resume(pod, stored ? stored->record.allocated : PodSizes());
  slot.worker = std::make_unique<PodWorker>(around_, std::move(allocated), std::move(stored));
  if (pod->IsStatic()) {
    slot.static_name = pod->FullName();
    static_names_[slot.static_name].push_back(&slot);
  }
  return slot;
}

// An edit removes a manifest's pod and adds another of its name in one batch, or finds its record at start-up.
bool PodWorkers::HasParkedNamesake(const Pod& pod) const {
  if (!pod.IsFromManifest()) return false;
  const auto is_namesake = [&](const Pod& other) {
    return other.uid != pod.uid && other.source == pod.source && other.ns == pod.ns && other.name == pod.name;
  };
  const auto has_worker = [&](const Slot* slot) { return IsParked(slot->state()) && is_namesake(*slot->state().pod); };
  const auto is_stored = [&](const auto& entry) {
    return entry.second.record.memory.parked && is_namesake(*entry.second.pod);
  };
  const auto named = static_names_.find(pod.FullName());
  return (named != static_names_.end() && std::ranges::any_of(named->second, has_worker)) ||
         std::ranges::any_of(around_.tools.records.unclaimed(), is_stored);
}

void PodWorkers::Add(const PodPtr& pod) {
  const bool inherits_stop = HasParkedNamesake(*pod);
  if (slots_.contains(pod->uid)) {
    if (inherits_stop) Send(pod->uid, input::Park{true});
    return Update(pod);
  }
  std::optional<StoredPod> stored = around_.tools.records.Take(pod->uid);
  if (inherits_stop) {
    if (!stored) stored = {.pod = pod};
    stored->record.memory.parked = true;
    // Ahead of the namesake's next write, which drops the stop.
    around_.tools.records.Save(*pod, stored->record, &stored->shown);
  }
  Slot& slot = Create(pod, std::move(stored));
  slot.wanted = pod;
  if (open_) return Begin(slot);
  unbegun_.push_back(pod->uid);
}

void PodWorkers::Update(const PodPtr& pod) {
  Slot& slot = slots_.at(pod->uid);
  // Only an explicit metadata.uid lets a static pod's spec change under it, and then it is a new pod all the same.
  if (pod->IsStatic() && pod->spec_json != slot.state().pod->spec_json) Remove(slot.state().pod);
  slot.wanted = pod;
  if (IsBeingRemoved(slot.state())) return;
  slot.worker->Take(input::Update{resizes_.Allocate(pod, slot.state().pod, MayResize(slot))});
  // At once, so that the next resize of the same batch is judged against this one.
  if (slot.promised) Account(slot);
}

bool PodWorkers::MayResize(const Slot& slot) const {
  return slot.promised && WantsRoom(slot.state()) && !slot.state().In<stage::Observing>();
}

void PodWorkers::RetryResize(Slot& slot) {
  if (!slot.wanted || !MayResize(slot)) return;
  const PodPtr current = slot.state().pod;
  const PodPtr next = resizes_.Allocate(slot.wanted, current, /*may_judge=*/true);
  if (next->pending_resize && current->pending_resize && *next->pending_resize == *current->pending_resize) return;
  slot.worker->Take(input::Update{next});
  Account(slot);
}

void PodWorkers::Remove(const PodPtr& pod) {
  Slot& slot = slots_.at(pod->uid);
  slot.wanted = nullptr;
  if (IsBeingRemoved(slot.state())) return;
  around_.tools.recorder.Send(pod.get(), {Event::Kind::kPlan, "RemovePod", "no source asks for it"});
  // A forced deletion brings its grace period and the removal at once.
  if (pod->IsBeingDeleted())
    slot.worker->Take(input::Update{resizes_.Allocate(pod, slot.state().pod, /*may_judge=*/false)});
  slot.worker->Take(input::Stop{StopPurpose::kForRemoval});
  Account(slot);
}

void PodWorkers::Reap(const PodPtr& bare_pod) {
  std::optional<StoredPod> stored = around_.tools.records.Take(bare_pod->uid);
  const PodPtr pod = stored ? stored->pod : bare_pod;
  Slot& slot = Create(pod, std::move(stored));
  ++around_.tools.metrics.orphans;
  Remove(pod);
  slot.worker->Begin();
}

void PodWorkers::Open() {
  if (std::exchange(open_, true)) return;
  // What runs keeps its place, then what ran before a reboot, and newcomers get what is left.
  const auto& listed = around_.tools.pleg.listed();
  std::multimap<int, Slot*> by_claim;
  for (const PodUid& uid : std::exchange(unbegun_, {})) {
    Slot& slot = slots_.at(uid);
    const bool runs = listed.contains(uid) && listed.at(uid).live;
    const bool ran = slot.state().record && !slot.state().record->instances.empty();
    by_claim.emplace(runs ? 0 : ran ? 1 : 2, &slot);
  }
  for (const auto& [claim, slot] : by_claim) Begin(*slot);
}

void PodWorkers::Begin(Slot& slot) {
  const auto listed = around_.tools.pleg.listed().find(slot.state().pod->uid);
  slot.promised = listed != around_.tools.pleg.listed().end() && listed->second.live;
  Judge(slot);
  slot.worker->Begin();
}

// Gives a promise or a refusal to a pod that wants room and has no promise.
void PodWorkers::Judge(Slot& slot) {
  const PodPtr pod = slot.state().pod;
  if (WantsRoom(slot.state()) && !slot.promised) {
    slot.refusal = WouldRefuse(*pod);
    const bool may_preempt = slot.refusal && !IsParked(slot.state());
    for (const PodUid& victim : may_preempt ? room_.promised().Victims(*pod) : std::vector<PodUid>()) {
      Preempt(slots_.at(victim));
      slot.refusal.reset();
    }
    slot.promised = !slot.refusal;
  }
  Account(slot);
}

// An app's pod that may restart waits for room afterwards.
void PodWorkers::Preempt(Slot& victim) {
  const Pod& pod = *victim.state().pod;
  const StopPurpose purpose = pod.IsFromApp() ? PurposeOfEviction(pod) : StopPurpose::kForGood;
  victim.promised = false;
  victim.worker->Take(input::Stop{purpose, Cause{Reason::kPreempting, "Preempted in order to admit critical pod"}});
  Account(victim);
}

void PodWorkers::Account(Slot& slot) {
  const PodState& state = slot.state();
  const bool wants = WantsRoom(state);
  slot.promised = wants && (slot.promised || state.In<stage::Running>());
  if (!wants || slot.promised) slot.refusal.reset();
  if (room_.Note(state.pod, slot.promised, HoldsRoom(state))) ReconsiderSoon();
}

Admittance PodWorkers::AdmittanceOf(const PodUid& uid) const {
  const Slot& slot = slots_.at(uid);
  if (slot.refusal) return *slot.refusal;
  if (slot.state().In<stage::Running>()) return Turn::kGo;
  const Pod& pod = *slot.state().pod;
  // It has kept its place, but would only be evicted again while the pressure lasts.
  if (slot.state().memory.eviction && !IsCritical(pod)) {
    if (const auto refusal = WouldRefuse(pod); refusal && refusal->reason == Reason::kEvicted) return *refusal;
  }
  const bool go =
      slot.promised && !around_.node.shutting_down && !IsNameTaken(slot) && room_.IsFreeFor(pod, NamesakeOf(pod));
  return go ? Turn::kGo : Turn::kWait;
}

bool PodWorkers::IsNameTaken(const Slot& slot) const {
  if (slot.static_name.empty()) return false;
  bool earlier = true;
  for (const Slot* other : static_names_.at(slot.static_name)) {
    earlier &= other != &slot;
    if (other != &slot && (HoldsRoom(other->state()) || (earlier && other->promised))) return true;
  }
  return false;
}

// Two static pods of one name never run together, so one does not count against the other.
PodUid PodWorkers::NamesakeOf(const Pod& pod) const {
  PodUid namesake;
  if (const auto named = static_names_.find(pod.FullName()); pod.IsStatic() && named != static_names_.end()) {
    for (const Slot* slot : named->second) {
      if (slot->promised && slot->state().pod->uid != pod.uid) namesake = slot->state().pod->uid;
    }
  }
  return namesake;
}

std::optional<Cause> PodWorkers::WouldRefuse(const Pod& pod) const {
  return room_.promised().Check(pod, NamesakeOf(pod));
}

Refusals PodWorkers::JudgeEdits(std::span<const PodEdit> settled, std::span<const PodEdit> edits) const {
  Admission room = room_.promised();
  // A pod that works is not given up for one that would wait.
  room.RequireDevicePlugins();
  // These may be running, and nothing has been promised to them yet.
  for (const PodUid& uid : unbegun_) {
    if (const PodPtr& pod = slots_.at(uid).wanted) room.Add(pod);
  }
  return JudgeTogether(std::move(room), settled, edits);
}

bool PodWorkers::IsNameWanted(const std::string& full_name) const {
  const auto named = static_names_.find(full_name);
  const auto wanted = [](const Slot* slot) { return slot->wanted != nullptr; };
  return named != static_names_.end() && std::ranges::any_of(named->second, wanted);
}

void PodWorkers::OnProgress(const PodUid& uid) {
  Slot& slot = slots_.at(uid);
  const PodState& state = slot.state();
  progress_.Notify();
  // A stop ends with its pod. An edit has taken it over by now.
  if (!slot.wanted && IsParked(state)) Unpark(*slot.worker, around_.tools.records);
  Account(slot);
  if (!state.In<stage::Queued>() && !state.In<stage::Refused>() && !slot.refusal) {
    waiting_.erase(uid);
  } else if (waiting_.insert(uid).second) {
    ReconsiderSoon();
  }
  if (state.pod->pending_resize && !state.pod->pending_resize->judged && MayResize(slot)) ReconsiderSoon();
  if (!state.In<stage::Removed>()) return;
  removed_.insert(uid);
  reconsider_.Start(0s);
}

void PodWorkers::ReconsiderSoon() {
  if ((!waiting_.empty() || resizes_.any_deferred()) && !reconsider_.due()) reconsider_.Start(0s);
}

// Nobody reschedules a static pod, so one that was refused gets its place as soon as there is one.
void PodWorkers::Reconsider() {
  for (const PodUid& uid : std::exchange(removed_, {})) Forget(uid);
  for (const PodUid& uid : waiting_) {
    Slot& slot = slots_.at(uid);
    // A pod that was found running, when its source was heard late, outranks a promise.
    const Pod& pod = *slot.state().pod;
    slot.promised = slot.promised && room_.promised().HasRoomFor(pod, NamesakeOf(pod));
    Judge(slot);
    Send(uid, input::Sync());
  }
  for (const PodUid& uid : resizes_.Deferred()) RetryResize(slots_.at(uid));
}

void PodWorkers::Forget(const PodUid& uid) {
  Slot& slot = slots_.at(uid);
  if (!slot.static_name.empty()) {
    const auto named = static_names_.find(slot.static_name);
    named->second.remove(&slot);
    if (named->second.empty()) static_names_.erase(named);
  }
  const PodPtr successor = slot.wanted;
  // A cluster's pod that returns is the same run, and goes on from its status at the API server.
  std::optional<StoredPod> stored;
  if (successor && successor->IsStatic()) stored = {successor, RecordForReturn(slot.state(), *successor)};
  room_.Note(slot.state().pod, /*promised=*/false, /*holds=*/false);
  slots_.erase(uid);
  resizes_.Forget(uid);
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
  if (!successor) return;
  Slot& next = Create(successor, std::move(stored));
  next.wanted = successor;
  if (open_) return Begin(next);
  unbegun_.push_back(uid);
}

void PodWorkers::RetryAll() {
  for (const auto& [uid, slot] : slots_) slot.worker->Take(input::Update{slot.state().pod});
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
  uids.reserve(slots_.size());
  for (const auto& [uid, slot] : slots_) uids.push_back(uid);
  return uids;
}

std::optional<PodView> PodWorkers::View(const PodUid& uid) const {
  const auto found = slots_.find(uid);
  if (found == slots_.end()) return std::nullopt;
  const Slot& slot = found->second;
  if (slot.wanted && IsBeingRemoved(slot.state())) return PodView{.pod = slot.wanted, .stage = PodStage::kQueued};
  PodView view = slot.worker->View();
  view.wanted = slot.wanted != nullptr;
  // Its earlier version is still stopping.
  if (view.IsStopped() && IsNameTaken(slot)) view.obstacle.reset();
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

// Fails unless the pod is there afterwards, and is to stay.
Task<Status> PodWorkers::AwaitFirstLook(PodUid uid) {
  const auto observed = [](const PodState& state) { return !state.In<stage::Observing>(); };
  if (!co_await Await(uid, observed, around_.tools.loop.Now() + kLongestFirstLook)) {
    co_return Error{"the runtime has not answered about the pod", Code::kTimeout};
  }
  const PodWorker* worker = Find(uid);
  if (worker == nullptr || IsBeingRemoved(worker->state()))
    co_return Error{"the pod is being removed", Code::kNotFound};
  co_return {};
}

Task<Status> PodWorkers::AwaitRecord(PodUid uid, std::string request) {
  co_await Await(uid, [](const PodState&) { return true; });
  const Status stored = co_await around_.tools.records.Flush(uid);
  if (stored) co_return stored;
  co_return Error{fmt::format("the {} goes ahead, but would not outlast a restart of podloop: {}", request,
                              stored.error().message)};
}

Task<Status> PodWorkers::Restart(PodUid uid, std::string why) {
  if (const Status seen = co_await AwaitFirstLook(uid); !seen) co_return seen;
  const PodWorker* worker = Find(uid);
  const Pod& pod = *worker->state().pod;
  if (IsAppJob(pod) && HasEnded(worker->state()))
    co_return Error{"the pod has ended; its Job retries by itself, and runs once for each version of its spec",
                    Code::kInvalid};
  if (!pod.IsStatic() && (!RunsOnlyServers(pod.spec) || !WantsRoom(worker->state()))) {
    co_return Error{"a cluster's pod can be restarted only while it runs under restartPolicy Always", Code::kInvalid};
  }
  if (const auto refusal = slots_.at(uid).promised ? std::nullopt : WouldRefuse(pod)) {
    co_return Error{"the node refuses the pod: " + refusal->message, Code::kInvalid};
  }
  slots_.at(uid).promised = true;
  slots_.at(uid).refusal.reset();
  Send(uid, input::Restart{std::move(why)});
  Account(slots_.at(uid));
  co_return co_await AwaitRecord(uid, "restart");
}

Task<Status> PodWorkers::Park(PodUid uid, bool parked) {
  if (const Status seen = co_await AwaitFirstLook(uid); !seen) co_return seen;
  const PodState& state = Find(uid)->state();
  if (!state.pod->IsStatic())
    co_return Error{"a cluster's pod is stopped and started through its controller", Code::kInvalid};
  if (parked && !WantsRoom(state)) co_return Error{"the pod has ended", Code::kInvalid};
  Send(uid, input::Park{parked});
  // It may now preempt.
  if (!parked) Judge(slots_.at(uid));
  ReconsiderSoon();
  co_return co_await AwaitRecord(uid, parked ? "stop" : "start");
}

void PodWorkers::WriteMetrics(MetricsWriter& writer) const {
  std::array<int, 2> desired{};
  std::array<int, 2> active{};
  for (const auto& [uid, slot] : slots_) {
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
