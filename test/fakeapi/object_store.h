#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/json.h"
#include "base/loop/async.h"

namespace podloop {

// Applies a strategic merge patch, with the merge keys of pod and node statuses.
void ApplyStrategicMerge(json::value& object, const json::value& patch);

// What etcd is to an API server: objects with uids and resource versions, and the recent changes for watches.
class ObjectStore {
 public:
  struct Key {
    std::string resource;
    std::string ns;  // Empty if the resource has no namespaces.
    std::string name;
    auto operator<=>(const Key&) const = default;
  };
  using Objects = std::map<Key, json::value>;
  struct Change {
    uint64_t version;
    std::string type;  // ADDED, MODIFIED or DELETED.
    Key key;
    json::value object;
  };

  explicit ObjectStore(Loop& loop) : loop_(loop), changed_(loop) {}

  // Empty if there is none. It lasts until the next write.
  JsonView Find(const Key& key) const;
  // Creates or replaces. A write that changes nothing gets no new version.
  JsonView Put(const Key& key, json::value object);
  void Erase(const Key& key);
  // Forgets the changes so far, so that a watch that is behind gets 410.
  void Compact();

  const Objects& objects() const { return objects_; }
  const std::deque<Change>& changes() const { return changes_; }
  uint64_t version() const { return version_; }
  uint64_t compacted_version() const { return changes_.empty() ? version_ : changes_.front().version - 1; }
  Condition& changed() { return changed_; }

 private:
  void Announce(std::string type, const Key& key, json::value& object);

  Loop& loop_;
  Objects objects_;
  std::deque<Change> changes_;
  uint64_t version_ = 1;
  Condition changed_;
};

}  // namespace podloop
