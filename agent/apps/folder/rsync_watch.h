#pragma once

#include <optional>

#include "agent/apps/folder/looks.h"

namespace podloop {

// Tells what a broken-off rsync has left from a finished folder. rsync clears up as it dies, so the files do not show
// it, but the way that it ended often does.
class RsyncWatch {
 public:
  explicit RsyncWatch(std::optional<uint64_t> incomplete) : incomplete_(incomplete) {}

  void Hear(const FileNotice& notice);
  // Takes each look at a folder that has come to rest. True if its files must not be released.
  bool HoldsBack(const AppLook& look);
  // The folder is known to be complete.
  void Reset() { *this = RsyncWatch(std::nullopt); }

  // The digest of the files that it holds back.
  const std::optional<uint64_t>& incomplete() const { return incomplete_; }

 private:
  // These four are about the time since a manifest last arrived.
  std::string receiving_;          // A temporary file.
  bool discarded_ = false;         // That file was removed, not renamed into place.
  bool stalled_ = false;           // An rsync was there while nothing changed.
  std::optional<int> deleted_in_;  // The watch of the folder that last lost an entry.
  std::optional<uint64_t> incomplete_;
};

}  // namespace podloop
