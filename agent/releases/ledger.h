#pragma once

#include <utility>

#include "agent/releases/data_use.h"
#include "agent/releases/report.h"

namespace podloop {

inline constexpr size_t kMostRevisions = 10;

// What tells one revision from another.
struct PodVersion {
  std::string hash;
  std::string config{};  // As in Revision. An empty one matches any.
};

// False if either is not known.
bool ConfigsDiffer(std::string_view one, std::string_view other);

// A revision's copy of a ConfigMap or Secret.
struct KeptObject {
  // What the release that was to replace the revision did to the object.
  enum class Fate { kUntouched, kChanged, kDropped };

  DataPtr object;  // Null for an optional one that was absent.
  Fate fate = Fate::kUntouched;
};
using KeptData = std::map<DataName, KeptObject>;

// What is known of one pod's revisions, and the rules for choosing among them. No I/O and no clock.
struct Ledger {
  enum class Plan {
    kStart,        // Nothing runs, so there is nothing to lose.
    kKeep,         // The file's pod is the one that runs, or a revision that was brought back stays.
    kStage,        // The file's pod replaces the running one, once it can start.
    kReconfigure,  // The running manifest runs again with other data, once it can start.
  };

  std::vector<Revision> revisions;  // Oldest first.
  std::map<int, KeptData> data;     // By revision.
  int64_t generation = 0;           // Of two stored copies the higher is the newer. 0 while one copy is enough.
  int running = 0;
  bool restored = false;  // `running` was brought back, so it comes from the history and not from the file.
  // What a rollback has set aside, for as long as the file has it. It has a config only if that was new as well.
  PodVersion overruled;
  std::string refused_config;  // Likewise, the data that the running manifest is not to be restarted with.
  StringMap pinned_images;     // Container -> image id, for a restored revision whose tags may have moved on.
  // The time that the running revision has left to become Ready, not counting the slice that is under way.
  std::optional<Duration> trial_left;
  bool restart_owed = false;  // The containers are still those of a revision with the same UID and other data.
  WallTime removed_at;

  // `hash` is that of the pod in the file, and each `config` what the files hold for the running manifest.
  Plan PlanFor(std::string_view hash, std::string_view config) const;
  // True if that ends a rollback.
  bool NoteFile(const PodVersion& file, std::string_view config);
  // Gives the revisions that drop out of the history. A `from_history` manifest is the running one.
  std::vector<int> Start(PodVersion version, bool from_history, std::optional<Duration> trial, WallTime now);
  // The last revision that was Ready, has not been rolled back and is not `version`; 0 if there is none.
  int RollbackTarget(const PodVersion& version) const;
  // Here `config` is what the files hold for the target's manifest.
  void RollBack(int target, PodVersion refused, std::string config, std::string why, bool automatic, WallTime now);
  void Retire(WallTime now);

  int NextNumber() const { return revisions.empty() ? 1 : revisions.back().number + 1; }
  // Of the revisions with this manifest, the running one or else the newest; 0 if there is none.
  int NumberOf(std::string_view hash) const;
  // ReleaseReport::wanted_revision, where `hash` is that of the pod in the file.
  int WantedNumber(ReleaseState state, std::string_view hash) const;
  const Revision* Find(int number) const;
  Revision* Find(int number) { return const_cast<Revision*>(std::as_const(*this).Find(number)); }
  // Empty if nothing runs.
  PodVersion RunningVersion() const;
  // Of the running revision and of the ones that a rollback could bring back.
  std::vector<std::string> ImageIds() const;

 private:
  void SetRunning(int number);
};

}  // namespace podloop
