#include "agent/releases/returning_pods.h"

namespace podloop {

PodPtr ReturningPods::Find(const PodUid& uid) const {
  const auto name = names_.find(uid);
  const auto found = name != names_.end() ? releases_.find(name->second) : releases_.end();
  if (found == releases_.end() || found->second.given()) return nullptr;
  const PodPtr& running = found->second.running();
  return running && running->uid == uid ? running : nullptr;
}

std::vector<PodPtr> ReturningPods::Wanted() {
  std::erase_if(names_, [this](const auto& entry) { return !Find(entry.first); });
  std::vector<PodPtr> pods;
  for (const auto& [uid, name] : names_) {
    if (const Release& release = releases_.at(name); release.wanted()) pods.push_back(release.running());
  }
  return pods;
}

Status CheckUidIsFree(const Pod& pod, const PodDirectory& in_loop, const ReturningPods& returning) {
  PodPtr holder;
  if (const std::optional<PodView> view = in_loop.Find(pod.uid)) {
    holder = view->pod;
  } else if (const PodPtr earlier = returning.Find(pod.uid); earlier && earlier->source != pod.source) {
    holder = earlier;
  }
  if (!holder || (holder->FullName() == pod.FullName() && holder->source == pod.source)) return {};
  return Error{"metadata.uid is still in use by " + holder->FullName(), Code::kAlreadyExists, Reason::kUidInUse};
}

}  // namespace podloop
