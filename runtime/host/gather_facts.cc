#include "runtime/host/gather_facts.h"

#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop {
namespace {

// The root of v2 has no limit files, so this looks where the agent itself runs.
bool HasSwapController(const CgroupTree& cgroups) {
  if (!cgroups.v2()) return PathExists(cgroups.Folder("/memory.memsw.limit_in_bytes", "memory"));
  const auto own = ReadFile("/proc/self/cgroup");
  const size_t at = own ? own->find("0::") : std::string::npos;
  if (at == std::string::npos) return false;
  return PathExists(cgroups.Folder(Trim(std::string_view(*own).substr(at + 3)), "memory") + "/memory.swap.max");
}

}  // namespace

HostFacts GatherHostFacts(const Settings& settings, const CgroupTree& cgroups) {
  HostFacts facts{.paths = settings.paths,
                  .cgroups = settings.cgroups,
                  .defaults = settings.pod_defaults,
                  .reserved = settings.node.reserved,
                  .cgroup_v2 = cgroups.v2(),
                  .swap_controller = HasSwapController(cgroups),
                  .static_cpu_policy = settings.node.static_cpu_policy};
  if (settings.node.limited_swap) {
    const std::string meminfo = ReadTrimmed("/proc/meminfo");
    facts.swap_for_pods = LeadingNumber(ValueAfter(meminfo, "SwapTotal:")) * 1024;
  }
  if (const auto names = ListFolder("/sys/devices/system/cpu")) {
    for (const std::string& name : *names) {
      std::string path = "/sys/devices/system/cpu/" + name + "/thermal_throttle";
      if (name.starts_with("cpu") && PathExists(path)) facts.thermal_throttle_paths.push_back(std::move(path));
    }
  }
  return facts;
}

}  // namespace podloop
