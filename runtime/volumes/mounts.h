#pragma once

// Mounts, and opening files where a container may be rearranging them. All of this blocks.

#include <string>

#include "base/files.h"

namespace podloop {

// Follows no link and enters no mount (EXDEV). On failure the descriptor is invalid and errno says why.
UniqueFd OpenOnSameMount(int folder, const char* name, int flags);
// A path that stands for the open file itself.
std::string PathOfFd(const UniqueFd& fd);

bool IsMountPoint(const std::string& path);
bool IsTmpfs(const std::string& path);
// A size of 0 leaves it to the kernel.
Status MountTmpfs(const std::string& path, int64_t size_bytes);
// No error if nothing is mounted there.
Status Unmount(const std::string& path);

// Binds `sub_path` of the volume at `target`, making it as a folder if it is missing. No link and no race can lead out
// of the volume. Errors name no host path, since the pod's owner reads them.
Status BindSubPath(const std::string& volume, const std::string& sub_path, const std::string& target);

}  // namespace podloop
