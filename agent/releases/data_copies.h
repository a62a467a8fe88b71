#pragma once

#include "agent/releases/data_use.h"
#include "agent/releases/mirrored_records.h"

namespace podloop {

// The ConfigMaps and Secrets that revisions keep. Each form of an object is stored once, under a random id that says
// nothing of its contents, for as long as some pod's ledger holds it.
class DataCopies {
 public:
  // Reads them all. Call Hold for each ledger, and then Sweep.
  DataCopies(Loop& loop, Checkpoints& checkpoints);

  // Null if it is lost.
  DataPtr Find(const std::string& id) const;
  // Stores the object unless an equal one is stored. A Hold must follow.
  std::string IdOf(const DataPtr& object);
  // All that the ledger of `name` holds now. What nobody holds any more is erased.
  void Hold(const std::string& name, std::set<std::string> ids);
  void Sweep();
  Task<Status> Flush(std::string name);

 private:
  struct Copy {
    DataPtr object;
    int holders = 0;
    bool mirrored = false;
  };
  using Identity = std::pair<std::string, DataName>;  // With the namespace.

  static Identity IdentityOf(const DataObject& object) { return {object.ns, {object.kind, object.name}}; }
  void Erase(const std::string& id);

  Loop& loop_;
  MirroredRecords records_;
  std::map<std::string, Copy> copies_;
  std::set<std::pair<Identity, std::string>> forms_;
  std::map<std::string, std::set<std::string>> held_;
};

}  // namespace podloop
