#pragma once

#include <map>

#include "agent/sources/contents.h"

namespace podloop {

// The files that offer an object of one kind, namespace and name. The one whose name sorts first wins.
struct ObjectSlot {
  FileObject used;
  std::map<std::string, FileObject> offers;  // By file.
  // Of those files, the ones that have not just gone, and whether each has been reported as a duplicate.
  std::map<std::string, bool> staying;

  // The error of the file at `path`, if another one is used in its place.
  std::optional<Problem> ClashOf(const std::string& path) const;
  // After a change to the file at `path`: adds the errors that have not been reported yet.
  void NoteChange(const std::string& path, bool has_gone, std::vector<Problem>& problems);
};

}  // namespace podloop
