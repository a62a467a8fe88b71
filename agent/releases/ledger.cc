#include "agent/releases/ledger.h"

#include <algorithm>
#include <ranges>

namespace podloop {

Ledger::Plan Ledger::PlanFor(std::string_view hash) const {
  if (running == 0) return Plan::kStart;
  if (hash == Find(running)->hash) return restored ? Plan::kHold : Plan::kFollow;
  return hash == overruled ? Plan::kHold : Plan::kStage;
}

bool Ledger::NoteFile(std::string_view hash) {
  if (overruled.empty() || overruled == hash) return false;
  overruled.clear();
  return true;
}

std::vector<int> Ledger::Start(std::string hash, std::optional<Duration> revert_after, WallTime now) {
  const int fallback = RollbackTarget(hash);
  SetRunning(NextNumber());
  revisions.push_back({.number = running, .hash = std::move(hash), .started_at = now});
  if (fallback != 0) trial_left = revert_after;
  std::vector<int> dropped;
  while (revisions.size() > kMostRevisions) {
    const auto oldest = revisions.begin() + (revisions.front().number == fallback ? 1 : 0);
    dropped.push_back(oldest->number);
    revisions.erase(oldest);
  }
  return dropped;
}

int Ledger::RollbackTarget(std::string_view hash) const {
  for (const Revision& revision : std::views::reverse(revisions)) {
    if (revision.WasReady() && revision.rejection.empty() && revision.hash != hash) return revision.number;
  }
  return 0;
}

void Ledger::RollBack(int target, std::string hash, std::string why, bool automatic, WallTime now) {
  if (target != running) {
    if (Revision* rejected = Find(running)) {
      rejected->rejection = std::move(why);
      rejected->rejected_at = now;
      rejected->reverted = automatic;
    }
    SetRunning(target);
    restored = true;
  }
  trial_left.reset();
  overruled = std::move(hash);
}

void Ledger::Retire(WallTime now) {
  SetRunning(0);
  removed_at = now;
}

void Ledger::SetRunning(int number) { *this = {.revisions = std::move(revisions), .running = number}; }

const Revision* Ledger::Find(int number) const {
  const auto found = std::ranges::find(revisions, number, &Revision::number);
  return found == revisions.end() ? nullptr : &*found;
}

std::vector<std::string> Ledger::ImageIds() const {
  std::vector<std::string> ids;
  if (running == 0) return ids;
  for (const int number : {running, RollbackTarget(Find(running)->hash)}) {
    const Revision* revision = Find(number);
    if (revision == nullptr) continue;
    for (const auto& [container, id] : revision->image_ids) ids.push_back(id);
  }
  return ids;
}

std::string StoreTime(WallTime time) { return time == WallTime() ? "" : FormatTime(time, 3); }

WallTime LoadTime(JsonView stored) { return ParseTime(stored.Text()).value_or(WallTime()); }

json::object StoreLedger(const Ledger& ledger) {
  json::array revisions;
  for (const Revision& revision : ledger.revisions) {
    revisions.emplace_back(json::object{
        {"number", revision.number},
        {"hash", revision.hash},
        {"startedAt", StoreTime(revision.started_at)},
        {"readyAt", StoreTime(revision.ready_at)},
        {"imageIds", ToJson(revision.image_ids)},
        {"rejection", revision.rejection},
        {"rejectedAt", StoreTime(revision.rejected_at)},
        {"reverted", revision.reverted},
    });
  }
  json::object stored{
      {"revisions", std::move(revisions)},
      {"running", ledger.running},
      {"restored", ledger.restored},
      {"overruled", ledger.overruled},
      {"pinnedImages", ToJson(ledger.pinned_images)},
      {"config", ledger.config},
      {"removedAt", StoreTime(ledger.removed_at)},
  };
  if (ledger.trial_left) stored["trialLeftNanoseconds"] = ledger.trial_left->count();
  return stored;
}

Ledger LoadLedger(JsonView stored) {
  Ledger ledger{
      .running = static_cast<int>(stored["running"].Int()),
      .restored = stored["restored"].Bool(),
      .overruled = stored["overruled"].String(),
      .pinned_images = stored["pinnedImages"].Map(),
      .config = stored["config"].String(),
      .removed_at = LoadTime(stored["removedAt"]),
  };
  if (const auto left = stored["trialLeftNanoseconds"].OptionalInt()) ledger.trial_left = Duration(*left);
  for (const JsonView revision : stored["revisions"].Items()) {
    ledger.revisions.push_back({
        .number = static_cast<int>(revision["number"].Int()),
        .hash = revision["hash"].String(),
        .started_at = LoadTime(revision["startedAt"]),
        .ready_at = LoadTime(revision["readyAt"]),
        .image_ids = revision["imageIds"].Map(),
        .rejection = revision["rejection"].String(),
        .rejected_at = LoadTime(revision["rejectedAt"]),
        .reverted = revision["reverted"].Bool(),
    });
  }
  if (ledger.Find(ledger.running) == nullptr) ledger.Retire(ledger.removed_at);
  return ledger;
}

}  // namespace podloop
