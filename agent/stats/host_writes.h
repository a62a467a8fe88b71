#pragma once

#include <map>

#include "api/pod.h"
#include "api/settings.h"
#include "base/loop/async.h"
#include "runtime/cgroups/cgroups.h"

namespace podloop {

// Others may write to a host path too, and a pod may only rewrite what is there. So neither figure alone says what the
// pod has added.
struct HostUse {
  int64_t held = 0;     // Bytes in the host paths that it can write to.
  int64_t written = 0;  // Bytes that its present processes have sent to any disk.
};

// Those that it mounts for writing, without any that overlap the folders of all pods. Pure.
std::vector<std::string> WritableHostPaths(const Pod& pod, const PathSettings& paths);

// Measures what pods put in host paths. A large or dead one holds nobody up: the last measurement stands meanwhile.
class HostWrites {
 public:
  HostWrites(Loop& loop, const CgroupTree& cgroups, const PathSettings& paths)
      : loop_(loop), cgroups_(cgroups), paths_(paths), measured_(loop) {}

  // On the filesystem with that id. Nothing if it has no such path, or could not be measured.
  Task<std::optional<HostUse>> Measure(PodPtr pod, uint64_t filesystem);

 private:
  using Key = std::pair<PodUid, uint64_t>;
  struct Measurement {
    std::weak_ptr<const Pod> pod;
    std::optional<HostUse> use;
    bool under_way = false;
  };

  Task<> Walk(PodPtr pod, uint64_t filesystem);

  Loop& loop_;
  const CgroupTree& cgroups_;
  const PathSettings& paths_;
  std::map<Key, Measurement> measurements_;
  Condition measured_;
  TaskGroup tasks_;
};

}  // namespace podloop
