#pragma once

#include <vector>

#include "agent/releases/parts.h"
#include "agent/releases/report.h"

namespace podloop {

// How containers ended, by pod name. It is all on disk, but for an index of a few words an entry.
class EvidenceStore {
 public:
  EvidenceStore(ReleaseParts& parts, int64_t budget_bytes);

  Task<> Keep(std::string name, int revision, PodPtr pod, Instance instance);
  // Newest first.
  Task<std::vector<ExitEvidence>> Load(std::string name);
  void Forget(std::string_view name);
  int64_t used_bytes() const { return used_bytes_; }

 private:
  // Names and ids are held as fingerprints.
  struct Entry {
    uint64_t serial;
    uint64_t name;
    uint64_t container;
    uint64_t id;
    int revision;
    int bytes;
  };

  void Index(uint64_t serial, const json::value& stored);
  void Trim();
  void DropOldest(const std::function<bool(const Entry&)>& among, size_t spare);

  ReleaseParts& parts_;
  int64_t budget_bytes_;
  int64_t used_bytes_ = 0;
  uint64_t last_serial_ = 0;
  std::vector<Entry> entries_;  // Oldest first.
};

}  // namespace podloop
