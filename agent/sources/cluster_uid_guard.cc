#include "agent/sources/cluster_uid_guard.h"

#include <fmt/format.h>

#include <set>

namespace podloop {
namespace {

constexpr Duration kUidRecheckPeriod = 2s;

}  // namespace

ClusterUidGuard::ClusterUidGuard(Loop& loop, const UidHolders& holders, Recorder& recorder, PodSink& next)
    : holders_(holders), recorder_(recorder), next_(next), recheck_(loop, [this] { Recheck(); }) {}

void ClusterUidGuard::Replace(Source source, std::vector<PodPtr> pods, bool complete) {
  std::set<PodUid> withheld;
  std::erase_if(pods, [&](const PodPtr& pod) { return Withhold(pod) && withheld.insert(pod->uid).second; });
  std::erase_if(withheld_, [&](const auto& entry) { return !withheld.contains(entry.first); });
  next_.Replace(source, std::move(pods), complete);
}

void ClusterUidGuard::Put(PodPtr pod) {
  if (!Withhold(pod)) next_.Put(std::move(pod));
}

void ClusterUidGuard::Remove(const PodUid& uid) {
  if (withheld_.erase(uid) == 0) next_.Remove(uid);
}

void ClusterUidGuard::Resync(const PodUid& uid) {
  if (!withheld_.contains(uid)) next_.Resync(uid);
}

bool ClusterUidGuard::Withhold(const PodPtr& pod) {
  const std::optional<UidHolder> holder = holders_.HolderOf(pod->uid);
  if (!holder || holder->source.value_or(Source::kApi) == Source::kApi) {
    withheld_.erase(pod->uid);
    return false;
  }
  if (withheld_.insert_or_assign(pod->uid, pod).second) {
    recorder_.Send(nullptr, {Event::Kind::kWarning, "UidInUse",
                             fmt::format("the cluster's pod {} waits, because the static pod {}/{} has its UID; take "
                                         "metadata.uid out of that pod's manifest",
                                         pod->FullName(), holder->ns, holder->name)});
  }
  if (!recheck_.due()) recheck_.Start(kUidRecheckPeriod);
  return true;
}

void ClusterUidGuard::Recheck() {
  const std::map<PodUid, PodPtr> waiting = withheld_;
  for (const auto& [uid, pod] : waiting) Put(pod);
}

}  // namespace podloop
