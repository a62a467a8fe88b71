#pragma once

#include "agent/releases/data_copies.h"
#include "agent/releases/ledger.h"

namespace podloop {

struct StoredRelease {
  Ledger ledger;
  PodPtr running;  // Null exactly when the ledger has no running revision.
};

// Keeps the pods' ledgers, and their revisions' manifests and data, on disk. A `name` is that of a Release.
class RevisionHistory {
 public:
  RevisionHistory(Loop& loop, Checkpoints& checkpoints);

  // For start-up. What has lost one of its two copies is written again.
  std::map<std::string, StoredRelease> Load();
  // A ledger is stored with the running revision's manifest, so that one write changes both. It is mirrored from its
  // second revision on, or once its generation has been raised.
  void Save(const std::string& name, Ledger& ledger, const PodPtr& running);
  Task<Status> Flush(std::string name) { return ledgers_.Flush(std::move(name)); }
  void Forget(const std::string& name, const Ledger& ledger);

  // For a revision that is to stop running.
  void SaveManifest(std::string_view name, const Revision& revision, const Pod& pod);
  // Waits for the manifest, and for the data that the ledger holds.
  Task<Status> FlushRevision(std::string name, int number);
  // kNotFound if it is lost for good.
  Task<Result<PodPtr>> LoadManifest(std::string name, int number);
  void EraseManifest(std::string_view name, int number);

 private:
  StoredRelease Decode(const Checkpoints::Record& record) const;

  MirroredRecords ledgers_;
  MirroredRecords manifests_;
  DataCopies data_;
};

}  // namespace podloop
