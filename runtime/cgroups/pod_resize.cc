#include "runtime/cgroups/pod_resize.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/proc.h"
#include "runtime/cgroups/cgroup_control.h"

namespace podloop {
namespace {

// INT64_MAX where there is none, which the kernel spells as "max" or -1.
int64_t ReadLimit(const std::string& path) {
  const std::string text = ReadTrimmed(path);
  return text.starts_with('-') || LeadingNumber(text) == 0 ? INT64_MAX : LeadingNumber(text);
}

int64_t MemoryLimitOf(const CgroupTree& tree, const std::string& cgroup) {
  return ReadLimit(tree.Folder(cgroup, "memory") + (tree.v2() ? "/memory.max" : "/memory.limit_in_bytes"));
}

// On cgroup v2 the kernel would kill to get below the limit.
Status CheckMemoryFits(const CgroupTree& tree, const std::string& cgroup, int64_t limit) {
  // The kernel rounds a limit down to whole pages, so an unchanged one never reads as higher.
  if (limit == 0 || limit >= MemoryLimitOf(tree, cgroup)) return {};
  const Result<CgroupUsage> usage = tree.MemoryUsage(cgroup);
  if (!usage) return usage.error();
  // The file cache of a container that has ended stays charged to the pod, and only a lower limit would reclaim it.
  const uint64_t used = usage->working_set_bytes - std::min(usage->working_set_bytes, usage->active_file_bytes);
  if (std::cmp_less(used, limit)) return {};
  return Error{fmt::format(
      "cannot decrease memory limits: attempting to set pod memory limit ({}) below current usage ({})", limit, used)};
}

}  // namespace

Status WidenCgroup(const CgroupTree& tree, const std::string& cgroup, const CgroupLimits& limits) {
  if (!CgroupExists(tree, cgroup)) return {};
  CgroupLimits raised = limits;
  const std::string quota = tree.Folder(cgroup, "cpu") + (tree.v2() ? "/cpu.max" : "/cpu.cfs_quota_us");
  if (limits.cpu_quota <= ReadLimit(quota)) raised.cpu_quota = 0;
  if (limits.memory_bytes <= MemoryLimitOf(tree, cgroup)) raised.memory_bytes = 0;
  const Status written = EnsureCgroup(tree, cgroup, raised);
  return written ? CheckMemoryFits(tree, cgroup, limits.memory_bytes) : written;
}

Status FitCgroup(const CgroupTree& tree, const std::string& cgroup, const CgroupLimits& limits) {
  if (!CgroupExists(tree, cgroup)) return {};
  const Status fits = CheckMemoryFits(tree, cgroup, limits.memory_bytes);
  return fits ? EnsureCgroup(tree, cgroup, limits) : fits;
}

}  // namespace podloop
