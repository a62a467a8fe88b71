#include "agent/cluster/pods/offline_pods.h"

#include <set>

#include "agent/cluster/pods/pod_source.h"
#include "api/schema/pod_codec.h"
#include "base/log.h"

namespace podloop {
namespace {

bool HasEnded(const Pod& pod) { return pod.api_status && IsTerminal(pod.api_status->phase); }

PodPtr WithStatus(const Pod& pod, PodStatus status) {
  auto copy = std::make_shared<Pod>(pod);
  copy->api_status = std::make_shared<const PodStatus>(std::move(status));
  return copy;
}

}  // namespace

OfflinePods::OfflinePods(Loop& loop, Checkpoints& checkpoints, StatusManager& statuses, PodSink& next)
    : checkpoints_(checkpoints),
      statuses_(statuses),
      next_(next),
      patience_(loop, [this] { RunCopy(); }),
      status_changes_(statuses.OnChange([this](const PodUid& uid) { OnStatus(uid); })) {
  checkpoints.Load(kKind, [this](const Checkpoints::Record& record) { Load(record); });
  if (!kept_.empty()) patience_.Start(10s);
}

void OfflinePods::Load(const Checkpoints::Record& record) {
  const Result<PodPtr> loaded = LoadPod(record.data);
  if (!loaded) {
    log::Error("cannot read the local copy of pod {}: {}", record.name, loaded.error().message);
    checkpoints_.Erase(kKind, record.name);
    return;
  }
  kept_[(*loaded)->uid] = *loaded;
}

void OfflinePods::RunCopy() {
  log::Warn("the API server has not listed this node's pods; running the local copy of {}", kept_.size());
  running_copy_ = true;
  std::vector<PodPtr> pods;
  pods.reserve(kept_.size());
  for (const auto& [uid, pod] : kept_) pods.push_back(pod);
  next_.Replace(Source::kApi, OldestFirst(std::move(pods)), /*complete=*/false);
}

void OfflinePods::Replace(Source source, std::vector<PodPtr> pods, bool complete) {
  patience_.Stop();
  running_copy_ = false;
  std::set<PodUid> gone;
  for (const auto& [uid, pod] : kept_) gone.insert(uid);
  for (const PodPtr& pod : pods) gone.erase(pod->uid);
  for (const PodUid& uid : gone) Forget(uid);
  for (PodPtr& pod : pods) pod = Keep(std::move(pod));
  next_.Replace(source, std::move(pods), complete);
}

void OfflinePods::Remove(const PodUid& uid) {
  Forget(uid);
  next_.Remove(uid);
}

// Returns the pod to run: one that ended here stays ended, though the server may not have heard of it.
PodPtr OfflinePods::Keep(PodPtr pod) {
  PodPtr& kept = kept_[pod->uid];
  if (kept == pod) return pod;
  if (kept && HasEnded(*kept) && !HasEnded(*pod)) pod = WithStatus(*pod, *kept->api_status);
  kept = pod;
  if (pod->IsBeingDeleted()) {
    Forget(pod->uid);
  } else {
    checkpoints_.Save(kKind, pod->uid.value, StorePod(*pod));
  }
  return pod;
}

void OfflinePods::Forget(const PodUid& uid) {
  if (kept_.erase(uid) != 0) checkpoints_.Erase(kKind, uid.value);
}

void OfflinePods::OnStatus(const PodUid& uid) {
  const StatusManager::Entry* entry = statuses_.Find(uid);
  const auto kept = kept_.find(uid);
  if (entry == nullptr || kept == kept_.end() || HasEnded(*kept->second) || !IsTerminal(entry->status.phase)) return;
  Keep(WithStatus(*kept->second, entry->status));
}

}  // namespace podloop
