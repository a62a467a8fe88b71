#include "status/status_manager.h"

#include "api/observed.h"
#include "status/conditions.h"

namespace podloop {
namespace {

void StampConditions(PodStatus& status, const PodStatus* last, WallTime now) {
  for (PodCondition& condition : status.conditions) {
    const PodCondition* before = last != nullptr ? last->FindCondition(condition.type) : nullptr;
    condition.last_transition = before != nullptr && before->status == condition.status ? before->last_transition : now;
    if (condition.observed_generation == 0) condition.observed_generation = status.observed_generation;
  }
}

ContainerStatus* FindRunning(PodStatus& status, const ContainerId& id) {
  for (auto* list : {&status.containers, &status.init_containers}) {
    for (ContainerStatus& container : *list) {
      if (std::holds_alternative<Running>(container.state) && BareId(container.container_id) == id) return &container;
    }
  }
  return nullptr;
}

}  // namespace

void StatusManager::SetPodStatus(PodPtr pod, PodStatus status, const PodStatus* earlier) {
  const auto [place, added] = entries_.try_emplace(pod->uid);
  Entry& entry = place->second;
  const PodStatus* last = added ? earlier : &entry.status;
  const WallTime now = WholeSeconds(loop_.WallNow());
  StampConditions(status, last, now);
  // A finished pod that is run again begins a new life.
  const bool goes_on =
      last != nullptr && last->start_time != WallTime() && (IsTerminal(status.phase) || !IsTerminal(last->phase));
  status.start_time = goes_on ? last->start_time : now;
  if (entry.pod == pod && entry.status == status) return;
  entry.pod = std::move(pod);
  entry.status = std::move(status);
  changes_.Send(place->first);
}

void StatusManager::SetContainerReadiness(const PodUid& uid, const ContainerId& id, bool ready) {
  SetContainerFlag(uid, id, &ContainerStatus::ready, ready);
}

void StatusManager::SetContainerStartup(const PodUid& uid, const ContainerId& id, bool started) {
  SetContainerFlag(uid, id, &ContainerStatus::started, started);
}

void StatusManager::SetContainerFlag(const PodUid& uid, const ContainerId& id, bool ContainerStatus::* flag,
                                     bool value) {
  const auto found = entries_.find(uid);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  ContainerStatus* container = FindRunning(entry.status, id);
  if (container == nullptr || container->*flag == value) return;
  container->*flag = value;
  // Results of different probes travel on different channels, and readiness can only pass after startup has.
  container->started |= container->ready;
  const PodStatus before{.conditions = entry.status.conditions};
  RefreshReadiness(*entry.pod, entry.status);
  StampConditions(entry.status, &before, WholeSeconds(loop_.WallNow()));
  changes_.Send(uid);
}

void StatusManager::SetFinished(const PodUid& uid, bool finished) {
  const auto found = entries_.find(uid);
  if (found != entries_.end() && std::exchange(found->second.finished, finished) != finished) changes_.Send(uid);
}

void StatusManager::SetHolding(const PodUid& uid, bool holding) {
  const auto found = entries_.find(uid);
  if (found != entries_.end() && std::exchange(found->second.holding, holding) != holding) changes_.Send(uid);
}

void StatusManager::SetLeaving(const PodUid& uid, bool leaving) {
  const auto found = entries_.find(uid);
  if (found != entries_.end() && std::exchange(found->second.leaving, leaving) != leaving) changes_.Send(uid);
}

void StatusManager::Remove(const PodUid& uid) {
  if (const auto removed = entries_.extract(uid)) changes_.Send(removed.key());
}

const StatusManager::Entry* StatusManager::Find(const PodUid& uid) const {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : &found->second;
}

}  // namespace podloop
