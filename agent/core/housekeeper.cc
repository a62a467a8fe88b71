#include "agent/core/housekeeper.h"

#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kFolderScanPeriod = 5min;

// The API server's uids are UUIDs; the hashes of static pods have no dashes.
bool LooksLikeClusterPod(const PodUid& uid) { return uid.value.find('-') != std::string::npos; }

}  // namespace

void Housekeeper::Clean() {
  spared_.clear();
  for (const auto& [uid, pod] : context_.pleg.listed()) Consider(uid, pod);
  std::vector<PodPtr> recorded;
  for (const auto& [uid, record] : context_.records.unclaimed()) recorded.push_back(record.pod);
  for (const PodPtr& pod : recorded) Consider(pod->uid, {pod->name, pod->ns, std::string(Name(pod->source))});

  const TimePoint now = context_.loop.Now();
  if (config_.AllHeardInFull() && tasks_.empty() &&
      (!last_folder_scan_ || now - *last_folder_scan_ >= kFolderScanPeriod)) {
    last_folder_scan_ = now;
    tasks_.Spawn(RemoveFolders());
  }
}

void Housekeeper::Consider(const PodUid& uid, const ListedPod& pod) {
  if (workers_.Find(uid) != nullptr) return;
  const std::optional<Source> source = SourceNamed(pod.source);
  if (!source || !config_.IsConfigured(*source)) {
    spared_[uid] = {pod, source ? fmt::format("its source, {}, is not configured here", pod.source)
                                : "it was not made by a node agent"};
  } else if (config_.IsHeardInFull(*source) ||
             (*source != Source::kApi && !config_.IsWanted(uid) && workers_.IsNameWanted(pod.ns + "/" + pod.name))) {
    spared_.erase(uid);
    workers_.Reap(BarePod(uid, pod.ns, pod.name, *source));
  } else {
    spared_[uid] = {pod, fmt::format("its source, {}, has not been heard in full", pod.source)};
  }
}

void Housekeeper::ReapNamesakes(const Pod& pod) {
  for (const auto& [uid, spared] : std::map(spared_)) {
    if (spared.first.name == pod.name && spared.first.ns == pod.ns) Consider(uid, spared.first);
  }
}

bool Housekeeper::IsClaimed(const PodUid& uid) const {
  return workers_.Find(uid) != nullptr || config_.IsWanted(uid) || context_.pleg.listed().contains(uid) ||
         context_.records.unclaimed().contains(uid);
}

Task<> Housekeeper::RemoveFolders() {
  const auto uids = co_await context_.host.ListPods();
  if (!uids) co_return log::Warn("cannot look for leftover pod folders: {}", uids.error().message);
  std::map<PodUid, std::string> stuck;
  for (const PodUid& uid : *uids) {
    if (!config_.AllHeardInFull()) co_return;
    if (IsClaimed(uid)) continue;
    const bool ours = LooksLikeClusterPod(uid)
                          ? config_.IsConfigured(Source::kApi)
                          : config_.IsConfigured(Source::kFile) || config_.IsConfigured(Source::kHttp);
    const Status removed = ours ? co_await context_.host.Remove(uid) : Error{"its source is not configured here"};
    if (removed) continue;
    stuck[uid] = removed.error().message;
    if (!stuck_folders_.contains(uid)) log::Warn("leaving the folder of pod {} alone: {}", uid.value, stuck[uid]);
  }
  stuck_folders_ = std::move(stuck);
}

std::vector<Leftover> Housekeeper::Leftovers() const {
  std::vector<Leftover> leftovers;
  for (const auto& [uid, spared] : spared_) {
    if (workers_.Find(uid) == nullptr)
      leftovers.push_back({uid, spared.first.ns + "/" + spared.first.name, spared.second});
  }
  for (const auto& [uid, why] : stuck_folders_) leftovers.push_back({uid, "", why});
  return leftovers;
}

}  // namespace podloop
