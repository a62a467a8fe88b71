#pragma once

// Mounts, and opening files where a container may be rearranging them. All of this blocks.

#include <string>

#include "base/files.h"

namespace podloop {

// These two follow no link. On failure the descriptor is invalid and errno says why.
// This one enters no mount either (EXDEV).
UniqueFd OpenOnSameMount(int folder, const char* name, int flags);
UniqueFd OpenWithoutLinks(int folder, const char* path, int flags);
// A path that stands for the open file itself.
std::string PathOfFd(const UniqueFd& fd);
// Makes the link's folders, and replaces a link that leads elsewhere. `target` need not exist yet.
Status EnsureLink(const std::string& target, const std::string& link);

bool IsMountPoint(const std::string& path);
bool IsInMemory(const std::string& path);

struct MemoryMount {
  int64_t size_bytes = 0;  // 0 leaves it to the kernel.
  // Where tmpfs cannot be kept out of swap, as before Linux 6.4, use ramfs, which has no size limit.
  bool never_swapped = false;
};
Status MountMemory(const std::string& path, const MemoryMount& memory);
Status MountHugePages(const std::string& path, int64_t page_bytes);
// No error if nothing is mounted there. Fails if something is mounted below it.
Status Unmount(const std::string& path);

}  // namespace podloop
