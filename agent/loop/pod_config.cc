#include "agent/loop/pod_config.h"

#include <algorithm>

namespace podloop {

PodConfig::PodConfig(Channel<Source>& channel, const std::set<Source>& configured) : channel_(channel) {
  for (const Source source : configured) sources_[source];
}

void PodConfig::Replace(Source source, std::vector<PodPtr> pods, bool complete) {
  std::set<PodUid> named;
  for (PodPtr& pod : pods) {
    named.insert(pod->uid);
    Put(std::move(pod));
  }
  for (const auto& [uid, entry] : pods_) {
    if (entry.pod->source == source && !named.contains(uid)) Remove(uid);
  }
  sources_[source].heard = complete ? Heard::kInFull : Heard::kInPart;
  channel_.Send(source);
}

void PodConfig::Put(PodPtr pod) {
  Entry& entry = pods_[pod->uid];
  if (entry.wanted && entry.pod == pod) return;
  Touch(*pod);
  entry.pod = std::move(pod);
  entry.wanted = true;
}

void PodConfig::Remove(const PodUid& uid) {
  const auto found = pods_.find(uid);
  if (found != pods_.end() && std::exchange(found->second.wanted, false)) Touch(*found->second.pod);
}

void PodConfig::Resync(const PodUid& uid) {
  const auto found = pods_.find(uid);
  if (found != pods_.end() && found->second.wanted) Touch(*found->second.pod);
}

void PodConfig::Touch(const Pod& pod) {
  sources_[pod.source].changed.insert(pod.uid);
  channel_.Send(pod.source);
}

PodChanges PodConfig::TakeChanges(Source source) {
  SourceState& state = sources_[source];
  PodChanges changes{.newly_heard = state.heard > state.delivered};
  state.delivered = state.heard;
  for (const PodUid& uid : std::exchange(state.changed, {})) {
    const auto found = pods_.find(uid);
    if (found == pods_.end()) continue;
    auto& [pod, wanted, delivered] = found->second;
    if (wanted) {
      (delivered ? changes.updates : changes.additions).push_back(pod);
      delivered = true;
    } else {
      if (delivered) changes.removes.push_back(pod);
      pods_.erase(found);
    }
  }
  std::ranges::sort(changes.additions, {}, [](const PodPtr& pod) { return std::tie(pod->created_at, pod->name); });
  return changes;
}

bool PodConfig::IsHeardInFull(Source source) const {
  const auto found = sources_.find(source);
  return found != sources_.end() && found->second.heard == Heard::kInFull && found->second.changed.empty();
}

bool PodConfig::IsHeard(Source source) const {
  const auto found = sources_.find(source);
  return found != sources_.end() && found->second.delivered != Heard::kNotYet;
}

bool PodConfig::IsHeardInPart(Source source) const {
  const auto found = sources_.find(source);
  return found != sources_.end() && found->second.delivered == Heard::kInPart;
}

}  // namespace podloop
