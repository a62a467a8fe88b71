#pragma once

#include <set>

#include "agent/sources/file_index.h"
#include "agent/sources/manifest_file.h"

namespace podloop {

// The files that are not in use as they stand, and what they may hold. No question here goes through all files.
class DoubtfulFiles {
 public:
  // After each change to the file.
  void Update(const std::string& path, const ManifestFile& file);
  void Erase(const std::string& path);

  // Files with no good version, which may want pods that cannot be named.
  bool HasInvalid() const { return !invalid_.empty(); }
  bool HasUnread() const { return !unread_.empty(); }
  std::vector<std::string> PathsWithoutGoodVersion() const;
  // Whether one of those may hold an object whose name could not be found.
  bool HasNameless() const { return !nameless_.empty(); }
  // Whether a file mentions this, or is named after it.
  bool IsMentioned(uint64_t mark) const { return !awaiting_runtime_.empty() || faulty_.Find(mark) != nullptr; }

  // A file that has an error or is being written, and has one of the marks. Null if there is none.
  const std::string* FindFaulty(std::span<const uint64_t> marks) const { return faulty_.Find(marks); }
  // A file with a good version that has just gone, and seems to have been renamed to `path`. Null if there is none.
  const std::string* FindRenamed(const std::string& path, uint64_t identity) const {
    return gone_.Find(RenameMarks(path, identity));
  }

 private:
  std::set<std::string> invalid_;
  std::set<std::string> unread_;
  std::set<std::string> nameless_;
  std::set<std::string> awaiting_runtime_;
  FileIndex faulty_;
  FileIndex gone_;
};

}  // namespace podloop
