#pragma once

#include "base/process/command.h"
#include "runtime/volumes/volume_driver.h"

namespace podloop {

using RunProgram = std::function<Task<Result<CommandExit>>(Command)>;

// The system's programs for mounts and filesystems.
class MountTools {
 public:
  static constexpr Duration kLongestMount = 3min;  // mount.nfs gives up after two.

  MountTools(Loop& loop, RunProgram run) : loop_(loop), run_(std::move(run)) {}

  // Any exit is a result. An error names the command.
  Task<Result<CommandExit>> Run(Command command);
  // Only exit status 0 is.
  Task<Status> Require(Command command);
  // Makes the folder `target` if need be. `type` may be empty.
  Task<Status> Mount(std::string type, std::vector<std::string> options, std::string source, std::string target);
  // Then removes the folder, if it is empty. A mount that is still under way cannot land once that has succeeded.
  Task<Status> UnmountAndRemove(std::string target);
  Task<bool> IsMounted(std::string target);

 private:
  Loop& loop_;
  RunProgram run_;
};

// The command, its exit and what it said.
Error FailureOf(const Command& command, const CommandExit& exit);
// A claim is mounted once for a pod, however many of its volumes name it.
bool IsOnlyRead(const VolumeRequest& request);
// The paths of a folder's entries; none if it is absent. Blocks.
Result<std::vector<std::string>> PathsIn(const std::string& folder);
// Never more than rmdir: what is in the folder is somebody's data. Blocks.
Status RemoveMountPoint(const std::string& folder);

}  // namespace podloop
