#pragma once

#include "agent/releases/ledger.h"

namespace podloop {

// Decides which ConfigMaps and Secrets one pod's revisions keep, and when the running one reads its copies in place of
// the files. No I/O and no clock.
class DataKeeper {
 public:
  struct Finding {
    bool ledger_changed = false;
    TimePoint next_look = TimePoint::max();
  };

  // Every object that the pod in the file, the running one or the ledger names.
  void SetFiles(DataSet files, TimePoint now);
  const DataSet& files() const { return files_; }
  // What the files hold for the running manifest, as in Ledger::PlanFor.
  std::string RunningConfig(const Ledger& ledger, const Pod& running) const;
  // The pod in the file has come to differ from the running one.
  void NoteEdit(TimePoint now) { edited_at_ = now; }
  // The pod's file is being written, so an edit may be on its way.
  void NoteWriting(TimePoint now) { writing_seen_at_ = now; }

  // The running revision begins with what the files hold. `before` is the revision that it follows.
  void Begin(Ledger& ledger, const Pod& pod, int before);
  // Notes what the running revision is Ready with. `config` is RunningConfig.
  Finding Observe(Ledger& ledger, const Pod& pod, const PodStatus& status, bool steady, std::string_view config,
                  TimePoint now);
  // Notes what an edit does to the data of the revision that it replaces, and lets go of Secrets. `wanted` may be null.
  Finding Review(Ledger& ledger, const Pod* wanted, TimePoint now) const;
  // The running revision has been brought back, and keeps to its copies of all that differs in the files.
  void Restore(Ledger& ledger);
  // Nothing if the running revision reads the files.
  std::optional<DataPtr> CopyToServe(const Ledger& ledger, const Pod& running, const Pod* wanted,
                                     const DataName& object, TimePoint now) const;

 private:
  // Until then, a change in the files is taken to be part of the last edit.
  TimePoint EditLastsUntil(const Ledger& ledger, const Pod* wanted) const;
  TimePoint ChangedAt(const DataName& object) const;
  // The earliest change that may belong to the last edit.
  TimePoint EditBegan() const;
  // With no `since`, only the return of a dropped object counts.
  void NoteFates(KeptData& data, std::optional<TimePoint> since, Finding& finding) const;
  void DropRemovedSecrets(KeptData& data, const std::set<DataName>& in_use, TimePoint now, Finding& finding) const;

  DataSet files_;
  std::map<DataName, TimePoint> changed_at_;
  std::optional<TimePoint> edited_at_;
  TimePoint writing_seen_at_;
  std::optional<uint64_t> instances_;    // A fingerprint of the containers' ids.
  std::optional<DataSet> started_with_;  // The files as of the last start of a container, until the pod is Ready.
  std::optional<TimePoint> steady_since_;
};

// What revision `number` would start with.
DataSet WithCopies(DataSet files, const Ledger& ledger, int number);
// For a pod that has been removed: only the ConfigMaps of its last Ready revision stay.
void KeepForReturn(Ledger& ledger);

}  // namespace podloop
