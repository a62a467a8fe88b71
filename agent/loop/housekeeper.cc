#include "agent/loop/housekeeper.h"

#include <algorithm>

#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kFolderScanPeriod = 5min;
constexpr Duration kUnmountRetry = 10s;

// The API server's uids are UUIDs. Those of manifests and apps have no dashes, and look alike.
bool CouldComeFrom(const PodUid& uid, Source source) {
  return (uid.value.find('-') != std::string::npos) == (source == Source::kApi);
}

}  // namespace

void Housekeeper::Clean() {
  has_cleaned_ = true;
  spared_.clear();
  for (const auto& [uid, pod] : pleg_.listed()) Consider(uid, pod);
  std::vector<PodPtr> recorded;
  for (const auto& [uid, record] : records_.unclaimed()) recorded.push_back(record.pod);
  for (const PodPtr& pod : recorded) Consider(pod->uid, {pod->name, pod->ns, std::string(Name(pod->source))});
  ReleaseReservations();

  const TimePoint now = loop_.Now();
  std::set<Source> sure = SourcesThatDisownFolders();
  if (sure.empty() || !tasks_.empty()) return;
  if (std::ranges::includes(scanned_for_, sure) && now < next_folder_scan_) return;
  next_folder_scan_ = now + kFolderScanPeriod;
  scanned_for_ = std::move(sure);
  tasks_.Spawn(RemoveFolders());
}

std::set<Source> Housekeeper::SourcesThatDisownFolders() const {
  std::set<Source> sure;
  for (const Source source : kSources) {
    const auto doubts = doubts_.find(source);
    const bool readable = doubts != doubts_.end() && config_.IsHeard(source) && doubts->second->IsReadable();
    if (config_.IsHeardInFull(source) || readable) sure.insert(source);
  }
  return sure;
}

bool Housekeeper::MayBeWanted(const PodUid& folder) const {
  const std::set<Source> sure = SourcesThatDisownFolders();
  const auto is_unsure = [&](Source source) {
    return CouldComeFrom(folder, source) && config_.IsConfigured(source) && !sure.contains(source);
  };
  const auto names_it = [&](const auto& entry) { return entry.second->NamesUid(folder); };
  return std::ranges::any_of(doubts_, names_it) || std::ranges::any_of(kSources, is_unsure);
}

bool Housekeeper::IsUnwanted(Source source, const PodUid& uid, const ListedPod& pod) const {
  if (config_.IsHeardInFull(source)) return true;
  const auto doubts = doubts_.find(source);
  return doubts != doubts_.end() && config_.IsHeard(source) && !config_.IsWanted(uid) &&
         !doubts->second->MayWantPod(pod.ns, pod.name, records_.unclaimed().contains(uid));
}

std::optional<UidHolder> Housekeeper::HolderOf(const PodUid& uid) const {
  const auto holder = [](const Pod& pod) { return UidHolder{pod.source, pod.ns, pod.name}; };
  if (const PodWorker* worker = workers_.Find(uid)) return holder(*worker->state().pod);
  if (const auto listed = pleg_.listed().find(uid); listed != pleg_.listed().end()) {
    return UidHolder{SourceNamed(listed->second.source), listed->second.ns, listed->second.name, true};
  }
  const auto stored = records_.unclaimed().find(uid);
  return stored == records_.unclaimed().end() ? std::nullopt : std::optional(holder(*stored->second.pod));
}

std::optional<Source> Housekeeper::ConfiguredSourceOf(const ListedPod& pod) const {
  const std::optional<Source> source = SourceNamed(pod.source);
  return source && config_.IsConfigured(*source) ? source : std::nullopt;
}

void Housekeeper::Consider(const PodUid& uid, const ListedPod& pod) {
  if (workers_.Find(uid) != nullptr) return;
  const std::string name = pod.ns + "/" + pod.name;
  const std::optional<Source> source = ConfiguredSourceOf(pod);
  const bool displaced = source != Source::kApi && !config_.IsWanted(uid) && workers_.IsNameWanted(name);
  if (source && (IsUnwanted(*source, uid, pod) || displaced)) {
    workers_.Reap(BarePod(uid, pod.ns, pod.name, *source));
  } else {
    spared_[name].emplace(uid, pod);
  }
}

void Housekeeper::ReapNamesakes(const Pod& pod) {
  const auto namesakes = spared_.extract(pod.FullName());
  if (!namesakes) return;
  for (const auto& [uid, namesake] : namesakes.mapped()) Consider(uid, namesake);
}

bool Housekeeper::AwaitsStaticSource() const {
  for (const auto& [name, pods] : spared_) {
    for (const auto& [uid, pod] : pods) {
      if (ConfiguredSourceOf(pod).value_or(Source::kApi) != Source::kApi) return true;
    }
  }
  return false;
}

bool Housekeeper::IsClaimed(const PodUid& uid) const {
  return workers_.Find(uid) != nullptr || config_.IsWanted(uid) || pleg_.listed().contains(uid) ||
         records_.unclaimed().contains(uid);
}

Task<> Housekeeper::RemoveFolders() {
  const auto uids = co_await host_.ListPods();
  if (!uids) co_return log::Warn("cannot look for leftover pod folders: {}", uids.error().message);
  // Side by side, so that a driver that is away holds up only its own pods.
  std::map<PodUid, std::string> stuck;
  std::vector<Task<>> removals;
  for (const PodUid& uid : *uids) removals.push_back(RemoveFolder(uid, stuck));
  co_await WhenAll(loop_, std::move(removals));
  stuck_folders_ = std::move(stuck);
}

Task<> Housekeeper::RemoveFolder(PodUid uid, std::map<PodUid, std::string>& stuck) {
  if (IsClaimed(uid) || MayBeWanted(uid)) co_return;
  const bool ours = std::ranges::any_of(
      kSources, [&](Source source) { return CouldComeFrom(uid, source) && config_.IsConfigured(source); });
  const Status removed = ours ? co_await host_.Remove(uid) : Error{"its source is not configured here"};
  if (removed || IsClaimed(uid)) co_return;
  if (removed.error().reason == Reason::kFailedUnmount) next_folder_scan_ = loop_.Now() + kUnmountRetry;
  stuck[uid] = removed.error().message;
  if (!stuck_folders_.contains(uid)) log::Warn("leaving the folder of pod {} alone: {}", uid.value, stuck[uid]);
}

void Housekeeper::ReleaseReservations() {
  const std::set<PodUid> holders = allocators_.Holders();
  std::erase_if(stuck_reservations_, [&](const auto& entry) { return !holders.contains(entry.first); });
  for (const PodUid& uid : holders) {
    if (IsClaimed(uid) || MayBeWanted(uid)) continue;
    if (releasing_.insert(uid).second) releases_.Spawn(ReleaseReservation(uid));
  }
}

Task<> Housekeeper::ReleaseReservation(PodUid uid) {
  const Status released = co_await allocators_.Release(uid);
  releasing_.erase(uid);
  if (released) {
    stuck_reservations_.erase(uid);
  } else if (stuck_reservations_.insert_or_assign(uid, released.error().message).second) {
    log::Warn("pod {} has gone and still holds devices: {}", uid.value, released.error().message);
  }
}

std::vector<Leftover> Housekeeper::Leftovers() const {
  std::vector<Leftover> leftovers;
  for (const auto& [name, pods] : spared_) {
    for (const auto& [uid, pod] : pods) {
      if (workers_.Find(uid) != nullptr) continue;
      const char* state = ConfiguredSourceOf(pod) ? "has not been heard in full" : "is not configured here";
      leftovers.push_back({uid, name,
                           pod.source.empty() ? "it was not made by a node agent"
                                              : fmt::format("its source, {}, {}", pod.source, state)});
    }
  }
  for (const auto& [uid, why] : stuck_folders_) leftovers.push_back({uid, "", why});
  for (const auto& [uid, why] : stuck_reservations_) {
    if (workers_.Find(uid) == nullptr) leftovers.push_back({uid, "", why});
  }
  return leftovers;
}

}  // namespace podloop
