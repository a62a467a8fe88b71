#include "agent/core/pod_workers.h"

#include <algorithm>

namespace podloop {

PodWorkers::PodWorkers(const WorkerContext& context, Channel<PodUid>& sync_tick)
    : context_(context),
      hooks_{[this](const PodWorker& worker) { return IsQueued(worker); },
             [this](PodWorker& worker) { OnProgress(worker); },
             [&sync_tick](const PodUid& uid) { sync_tick.Send(uid); }},
      admission_(context.node, context.node_settings, context.monitor.health()),
      progress_(context.loop),
      burial_(context.loop, [this] { Bury(); }),
      second_chance_(context.loop, [this] { AdmitRefused(); }),
      status_changes_(context.status.OnChange([this](const PodUid& uid) {
        if (PodWorker* worker = Find(uid)) worker->Save();
      })) {}

PodWorker* PodWorkers::Find(const PodUid& uid) const {
  const auto found = slots_.find(uid);
  return found == slots_.end() ? nullptr : found->second.worker.get();
}

PodWorker& PodWorkers::Create(PodPtr pod) {
  auto& worker = slots_[pod->uid].worker;
  worker = std::make_unique<PodWorker>(context_, hooks_, pod, context_.records.Take(pod->uid));
  if (pod->IsStatic()) static_names_[pod->FullName()].push_back(worker.get());
  return *worker;
}

void PodWorkers::Add(const PodPtr& pod) {
  if (Find(pod->uid) == nullptr) {
    PodWorker& worker = Create(pod);
    if (open_) {
      Admit(worker);
    } else {
      unbegun_.push_back(pod->uid);
    }
  }
  Slot& slot = slots_.at(pod->uid);
  if (slot.worker->is_removing()) slot.successor = pod;
}

void PodWorkers::Update(const PodPtr& pod) {
  Slot& slot = slots_.at(pod->uid);
  // Only an explicit metadata.uid lets a static pod's spec change under it, and then it is a new pod all the same.
  if (pod->IsStatic() && !slot.successor && pod->spec_json != slot.worker->pod()->spec_json) Remove(pod);
  if (slot.worker->is_removing()) {
    slot.successor = pod;
  } else {
    slot.worker->Update(pod);
  }
}

void PodWorkers::Remove(const PodPtr& pod) {
  const PodUid& uid = pod->uid;
  Slot& slot = slots_.at(uid);
  // A forced deletion brings its grace period and the removal at once.
  if (pod->IsBeingDeleted() && !slot.successor) slot.worker->Update(pod);
  slot.successor = nullptr;
  slot.worker->Remove();
  refused_.erase(uid);
  admission_.Remove(uid);
}

void PodWorkers::Reap(const PodPtr& bare_pod) {
  const auto& records = context_.records.unclaimed();
  const auto record = records.find(bare_pod->uid);
  PodWorker& worker = Create(record != records.end() ? record->second.pod : bare_pod);
  ++context_.metrics.orphans;
  worker.Remove();
  worker.Begin(std::nullopt);
}

void PodWorkers::Open() {
  if (std::exchange(open_, true)) return;
  // What runs keeps its place, then what ran before a reboot, and newcomers get what is left.
  const auto& listed = context_.pleg.listed();
  std::multimap<int, PodWorker*> by_claim;
  for (const PodUid& uid : std::exchange(unbegun_, {})) {
    PodWorker* worker = Find(uid);
    by_claim.emplace(listed.contains(uid) && listed.at(uid).live ? 0 : worker->has_history() ? 1 : 2, worker);
  }
  for (const auto& [claim, worker] : by_claim) Admit(*worker);
}

void PodWorkers::Admit(PodWorker& worker) {
  const PodPtr& pod = worker.pod();
  if (worker.IsEnding() && !worker.is_refused()) return worker.Begin(std::nullopt);
  // Stopping a pod that runs, only because the agent has restarted, would be a wrong kill.
  const auto listed = context_.pleg.listed().find(pod->uid);
  const bool runs = !worker.has_begun() && listed != context_.pleg.listed().end() && listed->second.live;
  std::optional<Verdict> refusal = runs ? std::nullopt : WouldRefuse(*pod);
  if (refusal) {
    for (const PodUid& victim : admission_.Victims(*pod)) {
      Find(victim)->Fail({"Preempting", "Preempted in order to admit critical pod"}, std::nullopt);
      admission_.Remove(victim);
      preempting_.insert(victim);
      preemptors_.insert(pod->uid);
      refusal.reset();
    }
  }
  if (!refusal) {
    admission_.Add(pod);
    refused_.erase(pod->uid);
  } else if (worker.is_refused()) {
    return;
  } else if (pod->IsStatic()) {
    refused_.insert(pod->uid);
  }
  worker.Begin(std::move(refusal));
}

// Nobody reschedules a static pod, so it gets the room that another has left.
void PodWorkers::AdmitRefused() {
  for (const PodUid& uid : std::set(refused_)) Admit(*Find(uid));
}

std::optional<Verdict> PodWorkers::WouldRefuse(const Pod& pod) const {
  PodUid namesake;
  if (const auto named = static_names_.find(pod.FullName()); pod.IsStatic() && named != static_names_.end()) {
    for (const PodWorker* worker : named->second) {
      if (!worker->IsEnding() && worker->pod()->uid != pod.uid) namesake = worker->pod()->uid;
    }
  }
  return admission_.Check(pod, namesake);
}

bool PodWorkers::IsQueued(const PodWorker& worker) const {
  if (preemptors_.contains(worker.pod()->uid)) return true;
  if (!worker.pod()->IsStatic()) return false;
  bool earlier = true;
  for (const PodWorker* other : static_names_.at(worker.pod()->FullName())) {
    earlier &= other != &worker;
    if (other != &worker && !other->is_stopped() && (earlier || other->is_removing())) return true;
  }
  return false;
}

bool PodWorkers::IsNameWanted(const std::string& full_name) const {
  const auto named = static_names_.find(full_name);
  return named != static_names_.end() && !std::ranges::all_of(named->second, &PodWorker::is_removing);
}

void PodWorkers::OnProgress(PodWorker& worker) {
  const Pod& pod = *worker.pod();
  progress_.Notify();
  if (!worker.is_stopped()) {
    if (!worker.IsEnding()) admission_.Add(worker.pod());
    return;
  }
  admission_.Remove(pod.uid);
  if (!refused_.empty() && !worker.is_refused()) second_chance_.Start(0s);
  if (pod.IsStatic()) {
    for (PodWorker* namesake : static_names_.at(pod.FullName())) {
      if (namesake != &worker) namesake->Sync();
    }
  }
  if (preempting_.erase(pod.uid) > 0 && preempting_.empty()) {
    for (const PodUid& uid : std::exchange(preemptors_, {})) {
      if (PodWorker* preemptor = Find(uid)) preemptor->Sync();
    }
  }
  if (worker.is_removed()) {
    removed_.push_back(pod.uid);
    burial_.Start(0s);
  }
}

void PodWorkers::Bury() {
  for (const PodUid& uid : std::exchange(removed_, {})) {
    Slot slot = std::move(slots_.extract(uid).mapped());
    if (const auto named = static_names_.find(slot.worker->pod()->FullName()); named != static_names_.end()) {
      named->second.remove(slot.worker.get());
      if (named->second.empty()) static_names_.erase(named);
    }
    slot.worker.reset();
    context_.pleg.Forget(uid);
    context_.images.Forget(uid);
    context_.records.Erase(uid);
    context_.status.Remove(uid);
    if (slot.successor) Add(slot.successor);
  }
  progress_.Notify();
}

void PodWorkers::RetryAll() {
  for (const auto& [uid, slot] : slots_) slot.worker->Update(slot.worker->pod());
}

std::vector<PodUid> PodWorkers::Uids() const {
  std::vector<PodUid> uids;
  uids.reserve(slots_.size());
  for (const auto& [uid, slot] : slots_) uids.push_back(uid);
  return uids;
}

std::optional<PodView> PodWorkers::View(const PodUid& uid) const {
  const auto slot = slots_.find(uid);
  if (slot == slots_.end()) return std::nullopt;
  if (slot->second.successor) return PodView{.pod = slot->second.successor, .stage = PodStage::kQueued};
  return slot->second.worker->View();
}

Task<bool> PodWorkers::Await(PodUid uid, std::function<bool(const PodWorker&)> holds, TimePoint deadline) {
  while (Find(uid) != nullptr && !holds(*Find(uid))) {
    if (!co_await progress_.WaitUntil(std::min(deadline, context_.loop.Now() + 1s)) && context_.loop.Now() >= deadline)
      co_return false;
  }
  co_return true;
}

Task<Status> PodWorkers::Restart(PodUid uid, std::string why) {
  PodWorker* worker = Find(uid);
  if (worker == nullptr || worker->is_removing()) co_return Error{"the pod is being removed", Code::kNotFound};
  const Pod& pod = *worker->pod();
  if (!pod.IsStatic() && (pod.spec.restart_policy != RestartPolicy::kAlways || worker->IsEnding())) {
    co_return Error{"a cluster's pod can be restarted only while it runs under restartPolicy Always", Code::kInvalid};
  }
  if (const auto refusal = worker->IsEnding() ? WouldRefuse(pod) : std::nullopt) {
    co_return Error{"the node refuses the pod: " + refusal->message, Code::kInvalid};
  }
  if (worker->is_refused()) Admit(*worker);
  const TimePoint deadline = context_.loop.Now() + pod.spec.termination_grace + 30s;
  worker->Restart(std::move(why));
  const auto taken_up = [](const PodWorker& each) { return !each.is_restart_pending() || each.is_removing(); };
  if (co_await Await(uid, taken_up, deadline)) co_return {};
  co_return Error{"the pod will restart when the runtime answers", Code::kTimeout};
}

void PodWorkers::WriteMetrics(MetricsWriter& writer) const {
  std::array<int, 2> desired{};
  std::array<int, 2> active{};
  for (const auto& [uid, slot] : slots_) {
    const size_t kind = slot.worker->pod()->IsStatic() ? 1 : 0;
    desired.at(kind) += slot.worker->is_removing() ? 0 : 1;
    active.at(kind) += slot.worker->is_removing() || slot.worker->is_stopped() ? 0 : 1;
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
