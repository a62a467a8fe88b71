#pragma once

#include "base/loop/checkpoints.h"

namespace podloop {

// Checkpoint storage in memory, which a test can fill up or damage.
class MemoryDisk final : public CheckpointDisk {
 public:
  Result<std::vector<std::string>> List(const std::string& folder) override {
    std::vector<std::string> names;
    for (const auto& [path, bytes] : files) {
      if (path.starts_with(folder + "/")) names.push_back(path.substr(folder.size() + 1));
    }
    return names;
  }
  Result<std::string> Read(const std::string& path) override {
    if (!files.contains(path)) return Error{"no such file", Code::kNotFound};
    return files.at(path);
  }
  Status Write(const std::string& path, const std::string& bytes) override {
    if (on_write) on_write(path, !full);
    if (full) return Error{"no space left on device", Code::kExhausted};
    files[path] = bytes;
    ++writes;
    return {};
  }
  Status Remove(const std::string& path) override {
    files.erase(path);
    return {};
  }
  Status Sync(const std::string& /*folder*/) override {
    ++syncs;
    return syncs_fail ? Error{"input/output error"} : Status();
  }

  std::function<void(const std::string& path, bool stored)> on_write;
  StringMap files;
  bool full = false;
  bool syncs_fail = false;
  int writes = 0;
  int syncs = 0;
};

}  // namespace podloop
