#pragma once

#include <utility>

#include "agent/releases/report.h"

namespace podloop {

inline constexpr size_t kMostRevisions = 10;

// What is known of one pod's revisions, and the rules for choosing among them. No I/O and no clock.
struct Ledger {
  enum class Plan {
    kStart,   // Nothing runs, so there is nothing to lose.
    kFollow,  // The file's pod is the one that runs.
    kHold,    // A revision that was brought back stays.
    kStage,   // The file's pod replaces the running one, once it can start.
  };

  std::vector<Revision> revisions;  // Oldest first.
  int running = 0;
  bool restored = false;    // `running` was brought back, so it comes from the history and not from the file.
  std::string overruled;    // The hash that a rollback has set aside, for as long as the file has it.
  StringMap pinned_images;  // Container -> image id, for a restored revision whose tags may have moved on.
  // The time that the running revision has left to become Ready, not counting the slice that is under way.
  std::optional<Duration> trial_left;
  std::string config;  // Fingerprint of the data that the running containers have read; empty if not known.
  WallTime removed_at;

  // Each `hash` is that of the pod in the file.
  Plan PlanFor(std::string_view hash) const;
  // True if that ends a rollback.
  bool NoteFile(std::string_view hash);
  // Puts it on trial if there is a revision to go back to. Gives the revisions that drop out of the history.
  std::vector<int> Start(std::string hash, std::optional<Duration> revert_after, WallTime now);
  // The last revision that was Ready, has not been rolled back and is not `hash`; 0 if there is none.
  int RollbackTarget(std::string_view hash) const;
  void RollBack(int target, std::string hash, std::string why, bool automatic, WallTime now);
  void Retire(WallTime now);

  int NextNumber() const { return revisions.empty() ? 1 : revisions.back().number + 1; }
  const Revision* Find(int number) const;
  Revision* Find(int number) { return const_cast<Revision*>(std::as_const(*this).Find(number)); }
  // Of the running revision and of the ones that a rollback could bring back.
  std::vector<std::string> ImageIds() const;

 private:
  void SetRunning(int number);
};

json::object StoreLedger(const Ledger& ledger);
Ledger LoadLedger(JsonView stored);

// A time that is not set is the empty text.
std::string StoreTime(WallTime time);
WallTime LoadTime(JsonView stored);

}  // namespace podloop
