#pragma once

#include <mutex>
#include <string>

#include "base/files.h"

namespace podloop {

// A locked file beside the runtime's socket. It names the root folder of the agent that last had that runtime, so it
// speaks for one that is down too. All of it blocks, and any thread may call it.
class RuntimeLock {
 public:
  explicit RuntimeLock(std::string root) : root_(std::move(root)) {}

  // kAlreadyExists while another agent holds it. If the file cannot be made there is only a warning.
  // Call it again when the runtime has restarted, which may have taken the file along.
  Status Take(const std::string& socket_path);
  // The root folder that the file names, if that is another and has pods of its own. Otherwise empty.
  std::string AbsentOwner() const;
  // Names this agent's root folder in the file.
  void Sign() const;

 private:
  mutable std::mutex mutex_;  // A job whose caller was cancelled may still be in here.
  std::string root_;
  std::string path_;
  UniqueFd file_;
};

}  // namespace podloop
