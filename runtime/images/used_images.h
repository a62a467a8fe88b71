#pragma once

#include <set>

#include "base/loop/checkpoints.h"
#include "runtime/cri_types.h"

namespace podloop {

// Remembers which of the runtime's images were pulled or have served a container. Any other was imported for a pod
// that is yet to come, and a machine with no registry cannot get it back.
class UsedImages {
 public:
  static constexpr CheckpointKind kKind{"used-images", 1};

  explicit UsedImages(Checkpoints& checkpoints);

  bool Contains(const std::string& id) const { return ids_.contains(id); }
  void Note(const std::string& id);
  void Forget(const std::string& id);
  // All that the runtime has. An image that goes and comes again is a new import.
  void NotePresent(const std::vector<cri::Image>& images);

 private:
  void Save();

  Checkpoints& checkpoints_;
  std::set<std::string> ids_;
  bool surveyed_ = false;  // The images that were here before this record have been looked at.
};

}  // namespace podloop
