#pragma once

// Places inside a volume. No link and no race can lead out of the volume. Errors name no path, since the pod's owner
// reads them and subPathExpr can make one from a Secret. All of this blocks.

#include "runtime/volumes/mounts.h"

namespace podloop {

enum class IfMissing {
  kFail,         // With kNotFound.
  kMakeSubPath,  // A folder with the mode of the volume's root.
  kMakeFolder,
  kMakeFile,
};
// The descriptor is good for stat, for mounting and for PathOfFd.
Result<UniqueFd> OpenSubPath(const std::string& volume, const std::string& sub_path, IfMissing if_missing);

// In place of whatever was bound at `target`, which is inside `pod_folder`.
Status BindSubPath(const UniqueFd& source, const std::string& target, const std::string& pod_folder);
// The same with a copy in memory, which stays whole when an update of the volume removes `source`.
Status BindCopy(const UniqueFd& source, const std::string& target, const std::string& pod_folder,
                const MemoryMount& memory);

}  // namespace podloop
