#pragma once

#include <functional>
#include <map>
#include <set>

#include "agent/sources/contents.h"

namespace podloop {

// How long a file or an object may be away before it counts as removed. It covers an editor's save and a move.
inline constexpr Duration kSettleTime = 1s;

// The files that offer each object, and the one in use: that of the file whose name sorts first. Offers take effect
// together, at Resolve. No I/O and no clock.
class ObjectTable {
 public:
  using Offers = std::map<std::string, FileObject>;  // By file.
  struct Change {
    ObjectKey key;
    FileObject before;  // Empty if it is new,
    FileObject after;   // or gone.
  };

  // If `object` equals the one in use, it comes to share that one's memory.
  void Offer(const std::string& path, FileObject& object);
  void Withdraw(const std::string& path, const ObjectKey& key);
  // The file's state has changed, so its clashes are to be looked at again.
  void Touch(const std::string& path, const ObjectKey& key) { touched_[key].insert(path); }
  // If the edit drops the object, it stays in use for kSettleTime, since it may be on its way to another file.
  void NoteEdit(const ObjectKey& key) { edited_.insert(key); }
  // Call it before Resolve, and again at NextExpiry. Gives the dropped objects that no file has offered in that time.
  std::vector<FileObject> Expire(TimePoint now);
  std::optional<TimePoint> NextExpiry() const;
  // Adds to `problems` the clashes that have not been reported yet. A file that `has_just_gone` clashes with none.
  std::vector<Change> Resolve(const std::function<bool(const std::string& path)>& has_just_gone,
                              std::vector<Problem>& problems);

  FileObject Find(const ObjectKey& key) const;
  const Offers& OffersOf(const ObjectKey& key) const;
  // The error of the file at `path`, if another one is used in its place.
  std::optional<Problem> ClashOf(const std::string& path, const ObjectKey& key) const;
  std::vector<PodPtr> Pods() const;

 private:
  struct Slot {
    FileObject used;
    Offers offers;
    // Of those files, the ones that have not just gone, and whether each has been reported as a duplicate.
    std::map<std::string, bool> staying;

    std::optional<Problem> ClashOf(const std::string& path) const;
    void NoteGone(const std::string& path);
    void NoteStaying(const std::string& path, std::vector<Problem>& problems);
  };

  std::map<ObjectKey, Slot> slots_;
  std::map<ObjectKey, std::set<std::string>> touched_;  // With their files, since the last Resolve.
  std::set<ObjectKey> edited_;                          // Since the last Expire.
  std::map<ObjectKey, TimePoint> lingering_;            // Edited out of its file, but in use until then.
};

}  // namespace podloop
