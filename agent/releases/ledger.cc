#include "agent/releases/ledger.h"

#include <algorithm>
#include <ranges>

namespace podloop {
namespace {

bool IsVersion(std::string_view hash, std::string_view config, const PodVersion& version) {
  return hash == version.hash && !ConfigsDiffer(config, version.config);
}

}  // namespace

bool ConfigsDiffer(std::string_view one, std::string_view other) {
  return !one.empty() && !other.empty() && one != other;
}

Ledger::Plan Ledger::PlanFor(std::string_view hash, std::string_view config) const {
  if (running == 0) return Plan::kStart;
  const Revision& revision = *Find(running);
  if (hash != revision.hash && hash != overruled.hash) return Plan::kStage;
  return ConfigsDiffer(config, revision.config) && config != refused_config ? Plan::kReconfigure : Plan::kKeep;
}

bool Ledger::NoteFile(const PodVersion& file, std::string_view config) {
  const bool edited = !overruled.hash.empty() && !IsVersion(file.hash, file.config, overruled);
  if (!edited && !ConfigsDiffer(config, refused_config)) return false;
  if (edited) overruled = {};
  refused_config.clear();
  return true;
}

std::vector<int> Ledger::Start(PodVersion version, bool from_history, std::optional<Duration> trial, WallTime now) {
  const int fallback = RollbackTarget(version);
  if (from_history) {
    running = NextNumber();
  } else {
    SetRunning(NextNumber());
  }
  revisions.push_back(
      {.number = running, .hash = std::move(version.hash), .config = std::move(version.config), .started_at = now});
  trial_left = trial;
  std::vector<int> dropped;
  while (revisions.size() > kMostRevisions) {
    const auto oldest = revisions.begin() + (revisions.front().number == fallback ? 1 : 0);
    dropped.push_back(oldest->number);
    data.erase(oldest->number);
    revisions.erase(oldest);
  }
  return dropped;
}

int Ledger::RollbackTarget(const PodVersion& version) const {
  for (const Revision& revision : std::views::reverse(revisions)) {
    if (!revision.WasReady() || !revision.rejection.empty()) continue;
    if (!IsVersion(revision.hash, revision.config, version)) return revision.number;
  }
  return 0;
}

void Ledger::RollBack(int target, PodVersion refused, std::string config, std::string why, bool automatic,
                      WallTime now) {
  Revision& revision = *Find(target);
  const PodVersion overruled_before = overruled;
  if (target != running) {
    if (Revision* rejected = Find(running)) {
      rejected->rejection = std::move(why);
      rejected->rejected_at = now;
      rejected->reverted = automatic;
    }
    SetRunning(target);
    restored = true;
    revision.interrupted_server = false;
  }
  trial_left.reset();
  if (refused.hash == revision.hash) {
    overruled = overruled_before;
    config = std::move(refused.config);
  } else {
    // With the same data as the target, the manifest is at fault, and new data is no reason to try it again.
    if (refused.config == revision.config) refused.config.clear();
    overruled = std::move(refused);
  }
  refused_config = ConfigsDiffer(config, revision.config) ? std::move(config) : "";
}

void Ledger::Retire(WallTime now) {
  SetRunning(0);
  removed_at = now;
}

void Ledger::SetRunning(int number) {
  *this = {.revisions = std::move(revisions), .data = std::move(data), .generation = generation, .running = number};
}

int Ledger::NumberOf(std::string_view hash) const {
  if (RunningVersion().hash == hash) return running;
  const auto newest = std::ranges::find(revisions.rbegin(), revisions.rend(), hash, &Revision::hash);
  return newest == revisions.rend() ? 0 : newest->number;
}

int Ledger::WantedNumber(ReleaseState state, std::string_view hash) const {
  if (state == ReleaseState::kCurrent) return running;
  if (state != ReleaseState::kRolledBack) return NextNumber();
  for (const Revision& revision : std::views::reverse(revisions)) {
    if (revision.hash == hash && !revision.rejection.empty()) return revision.number;
  }
  return NextNumber();
}

const Revision* Ledger::Find(int number) const {
  const auto found = std::ranges::find(revisions, number, &Revision::number);
  return found == revisions.end() ? nullptr : &*found;
}

PodVersion Ledger::RunningVersion() const {
  const Revision* revision = Find(running);
  return revision != nullptr ? PodVersion{revision->hash, revision->config} : PodVersion();
}

std::vector<std::string> Ledger::ImageIds() const {
  std::vector<std::string> ids;
  if (running == 0) return ids;
  for (const int number : {running, RollbackTarget(RunningVersion())}) {
    const Revision* revision = Find(number);
    if (revision == nullptr) continue;
    for (const auto& [container, id] : revision->image_ids) ids.push_back(id);
  }
  return ids;
}

}  // namespace podloop
