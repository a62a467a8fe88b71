#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"

namespace podloop {

// The blocking half of Checkpoints. A path is "<folder>/<name>".
class CheckpointDisk {
 public:
  using Files = std::map<std::string, std::string_view>;  // Path -> bytes.

  virtual ~CheckpointDisk() = default;
  virtual Result<std::vector<std::string>> List(const std::string& folder) = 0;
  virtual Result<std::string> Read(const std::string& path) = 0;
  // A power cut leaves a file whole, old or new. The change is sure to last only after Sync of its folder.
  virtual Status Write(const std::string& path, const std::string& bytes) = 0;
  virtual Status Remove(const std::string& path) = 0;
  virtual Status Sync(const std::string& folder) = 0;

  // Write in two steps, for a disk that syncs several files together at less cost than one by one. The first changes
  // no file, and makes every draft or none. Where either fails, it is for Write to say why.
  virtual bool WriteDrafts(const Files& /*files*/) { return false; }
  virtual bool PlaceDraft(const std::string& /*path*/) { return false; }
};

// Root-only files under `root`.
std::shared_ptr<CheckpointDisk> CheckpointFolder(std::string root);

}  // namespace podloop
