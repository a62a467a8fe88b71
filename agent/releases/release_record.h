#pragma once

#include "agent/releases/history.h"

namespace podloop {

// One pod's ledger with the manifest of its running revision, and when they go to disk.
class ReleaseRecord {
 public:
  ReleaseRecord(RevisionHistory& history, std::string name, StoredRelease stored);

  const std::string& name() const { return name_; }
  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }
  // Of the ledger's running revision. After a start of the agent it is known before the loop is given it.
  const PodPtr& running() const { return running_; }
  void set_running(PodPtr pod) { running_ = std::move(pod); }

  void Save();
  Task<Status> Flush() { return history_.Flush(name_); }
  // For when the ledger is all that knows the running revision.
  void EnsureMirrored();

  // A first revision leaves nothing to protect until a container runs, and most pods are then Ready within a moment.
  // So its one write waits for that.
  void DeferFirstSave() { first_save_at_ = TimePoint::max(); }
  bool IsDeferred() const { return first_save_at_.has_value(); }
  // Gives the time at which to call it again, if the status stays as it is.
  TimePoint SaveFirstIfDue(const PodStatus& status, TimePoint now);

  // Stores the running revision's manifest by itself, for a rollback after the ledger has moved on.
  void Archive();
  // The same, and waits for it and for the revision's data.
  Task<Status> ArchiveAndFlush();
  // kNotFound if it is lost for good.
  Task<Result<PodPtr>> LoadManifest(int number) { return history_.LoadManifest(name_, number); }
  void EraseManifest(int number) { history_.EraseManifest(name_, number); }

 private:
  RevisionHistory& history_;
  std::string name_;
  Ledger ledger_;
  PodPtr running_;
  std::optional<std::pair<int, bool>> archived_;  // The revision whose manifest is stored, and whether it was Ready.
  std::optional<TimePoint> first_save_at_;
};

}  // namespace podloop
