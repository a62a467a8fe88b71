#pragma once

// All that monitoring asks of one cgroup, in the same terms on v1 and v2. A reading opens some twenty files.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/cgroups/cgroups.h"

namespace podloop {

// Pressure-stall information.
struct Stalls {
  struct Share {
    double avg10 = 0;  // Per cent of the last 10 s.
    double avg60 = 0;
    double avg300 = 0;
    uint64_t microseconds = 0;
  };
  Share some;  // At least one task waited.
  Share full;  // All did.
};
std::optional<Stalls> ParseStalls(std::string_view text);

struct DiskTraffic {
  std::string device;  // Such as 8:0.
  uint64_t reads = 0;
  uint64_t writes = 0;
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  bool operator==(const DiskTraffic&) const = default;
};

// What the kernel does not offer is 0 or absent. So is a limit that is not set.
struct CgroupFigures {
  CgroupUsage usage;  // Its `processes` counts threads.
  uint64_t cache_bytes = 0;
  uint64_t mapped_file_bytes = 0;
  uint64_t swap_bytes = 0;
  std::optional<uint64_t> swap_limit_bytes;
  std::optional<Stalls> cpu_stalls;
  std::optional<Stalls> memory_stalls;
  std::optional<Stalls> io_stalls;

  // The rest is read only for Detail::kAll.
  uint64_t user_nanoseconds = 0;
  uint64_t system_nanoseconds = 0;
  uint64_t cpu_periods = 0;
  uint64_t throttled_periods = 0;
  uint64_t throttled_nanoseconds = 0;
  uint64_t cpu_quota_microseconds = 0;
  uint64_t cpu_period_microseconds = 0;
  uint64_t cpu_shares = 0;
  uint64_t peak_memory_bytes = 0;
  uint64_t memory_limit_bytes = 0;
  uint64_t oom_kills = 0;
  uint64_t thread_limit = 0;
  std::vector<DiskTraffic> disks;
};

enum class Detail { kUsage, kAll };

// Nothing if there is no such cgroup.
std::optional<CgroupFigures> ReadCgroupFigures(const CgroupTree& tree, std::string_view cgroup, Detail detail);

// Where the runtime has put a container or a sandbox. `pod_cgroup` is empty with cgroupsPerQOS: false.
std::optional<std::string> FindContainerCgroup(const CgroupTree& tree, std::string_view pod_cgroup,
                                               std::string_view id);
// Those of a container's cgroup.
std::vector<int> ContainerProcesses(const CgroupTree& tree, std::string_view cgroup);
// From the text of /proc/<pid>/cgroup. Empty if it names none.
std::string CgroupOfProcess(const CgroupTree& tree, std::string_view memberships);

}  // namespace podloop
