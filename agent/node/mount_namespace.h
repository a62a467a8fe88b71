#pragma once

// A volume that the runtime cannot see reaches its pod as an empty folder, and one that only podloop's own mount
// namespace holds ends with podloop. So podloop works where its mounts reach the runtime.

#include <sys/types.h>

#include "api/settings.h"
#include "base/mount_sharing.h"
#include "base/result.h"

namespace podloop {

// How one process sees podloop's folders.
struct MountView {
  uint64_t space = 0;  // Its mount namespace.
  MountEntry root_dir_mount{};
  bool same_files = true;  // The configured paths lead to the files that podloop sees.
};

enum class MountChoice { kStay, kJoinInit, kJoinRuntime, kImpossible };
// Init's namespace comes before the runtime's, which may end with the runtime.
MountChoice ChooseMountNamespace(const MountView& own, const MountView& runtime, const std::optional<MountView>& init);

// The process whose mount namespace podloop must join, or 0 for none. It is also 0 if the runtime cannot be looked
// at, as from inside a container. Blocks.
Result<pid_t> MountNamespaceToJoin(pid_t runtime, const Settings& settings);
// Only while this process has one thread.
Status JoinMountNamespace(pid_t process);

}  // namespace podloop
