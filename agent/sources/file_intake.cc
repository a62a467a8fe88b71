#include "agent/sources/file_intake.h"

#include <algorithm>
#include <utility>

namespace podloop {
namespace {

bool SetsUid(const Sighting& sighting) {
  return sighting.reading && std::ranges::any_of(sighting.reading->contents.objects, &FileObject::HasExplicitUid);
}

}  // namespace

FileIntake::FileIntake(Loop& loop, Catalogue& catalogue, ScanSchedule& schedule, Duration append_pause)
    : loop_(loop), catalogue_(catalogue), schedule_(schedule), append_pause_(append_pause) {
  for (const std::string& path : catalogue_.Paths()) stamps_.try_emplace(path);
}

ScanRequest FileIntake::MakeRequest(const std::string& root, bool list) {
  const TimePoint now = loop_.Now();
  const auto inside = stamps_.lower_bound(root + "/");
  ScanRequest request{
      .root = root,
      .root_was_file = Knows(root),
      .root_held_files = inside != stamps_.end() && inside->first.starts_with(root + "/"),
      .list = list,
  };
  if (list) {
    for (const auto& [path, stamp] : stamps_) {
      request.paths[path] = {.stamp = stamp, .in_use = catalogue_.GoodVersion(path) != nullptr};
    }
  }
  schedule_.Fill(request, now);
  for (auto& [path, hint] : request.paths) {
    const auto unsettled = unsettled_.find(path);
    hint.accept_empty = unsettled != unsettled_.end() && now - unsettled->second.since >= kSettleTime;
  }
  return request;
}

void FileIntake::Take(std::map<std::string, Sighting> files, TimePoint began, bool at_start_up) {
  std::vector<std::string> gone;
  // These come first, so that a file under a new name is known to have been renamed.
  for (const auto& [path, sighting] : files) {
    if (sighting.kind != Sighting::Kind::kAbsent) continue;
    const TimePoint due = Unsettle(path, FileState::kRemoved).since + kSettleTime;
    if (due <= began || at_start_up || catalogue_.GoodVersion(path) == nullptr) {
      gone.push_back(path);
    } else {
      schedule_.LookAt(path, due);
    }
  }
  // Of a pod and a copy that spells out its UID, the pod comes first.
  for (const bool copies : {false, true}) {
    for (auto& [path, sighting] : files) {
      if (sighting.kind == Sighting::Kind::kAbsent || SetsUid(sighting) != copies) continue;
      TakePresent(path, std::exchange(sighting, {}));
    }
  }
  for (const std::string& path : gone) {
    catalogue_.Forget(path);
    unsettled_.erase(path);
    stamps_.erase(path);
    schedule_.TakeMovedIn(path);
  }
}

void FileIntake::NoteUnreadableRoot() {
  for (const auto& [path, unsettled] : std::exchange(unsettled_, {})) catalogue_.SetUnsettled(path, std::nullopt);
}

void FileIntake::TakePresent(const std::string& path, Sighting sighting) {
  const bool is_whole = schedule_.TakeMovedIn(path);
  if (sighting.kind == Sighting::Kind::kWriting) {
    catalogue_.Identify(path, sighting.identity);
    // The kernel reports a close just before the writer stops counting, and a link's target may have no events.
    return PollUnfinished(path, FileWait::kWriter);
  }
  if (sighting.reading && !is_whole && AwaitsAppends(path, sighting)) return;
  stamps_[path] = sighting.stamp;
  if (sighting.kind == Sighting::Kind::kSkipped) catalogue_.Skip(path, std::move(sighting.skip_reason));
  if (sighting.reading) {
    const Catalogue::Answer answer = catalogue_.Offer(path, std::move(*sighting.reading));
    if (answer == Catalogue::Answer::kAwaitsRuntime) return PollUnfinished(path, FileWait::kRuntime);
    if (answer == Catalogue::Answer::kUidInUse) stamps_[path].reset();
  }
  unsettled_.erase(path);
}

void FileIntake::PollUnfinished(const std::string& path, FileWait wait) {
  const TimePoint since = Unsettle(path, FileState::kWriting, wait).since;
  // A look that is on its way is the end of a burst of writes.
  if (schedule_.LooksBy(path, loop_.Now() + kWriteBurst)) return;
  schedule_.LookAt(path, loop_.Now() + std::clamp<Duration>(loop_.Now() - since, 2ms, kSettleTime));
}

// Between two appends a file is closed and may be valid, so only time tells it from one that has dropped a pod.
bool FileIntake::AwaitsAppends(const std::string& path, const Sighting& sighting) {
  const FileContents* earlier = catalogue_.EarlierVersion(path, *sighting.reading);
  if (earlier == nullptr || !sighting.stamp || !IsCutShort(*earlier, *sighting.reading)) return false;
  const auto known = unsettled_.find(path);
  // The file's age goes by the wall clock, so it is read once for each version.
  const Duration age = std::clamp<Duration>(loop_.WallNow() - ModifiedAt(*sighting.stamp), 0s, append_pause_);
  const bool same = known != unsettled_.end() && known->second.cut_short == sighting.stamp;
  const TimePoint finished_at = same ? known->second.finished_at : loop_.Now() + append_pause_ - age;
  if (finished_at <= loop_.Now()) return false;
  catalogue_.Identify(path, sighting.reading->contents.identity);
  Unsettled& unsettled = Unsettle(path, FileState::kWriting, FileWait::kAppends);
  unsettled.cut_short = sighting.stamp;
  unsettled.finished_at = finished_at;
  schedule_.LookAt(path, finished_at);
  return true;
}

FileIntake::Unsettled& FileIntake::Unsettle(const std::string& path, FileState state, FileWait wait) {
  stamps_[path].reset();
  catalogue_.SetUnsettled(path, state, wait);
  Unsettled& unsettled = unsettled_[path];
  if (unsettled.state != state) unsettled = {state, loop_.Now()};
  return unsettled;
}

}  // namespace podloop
