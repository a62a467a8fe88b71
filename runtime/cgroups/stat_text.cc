#include "runtime/cgroups/stat_text.h"

#include <algorithm>
#include <string>

#include "base/proc.h"
#include "base/text.h"

namespace podloop {

uint64_t StatValue(std::string_view text, std::string_view key) {
  return ParseNumber<uint64_t>(ValueAfter(text, std::string(key) + ' ')).value_or(0);
}

CgroupUsage MemoryUsageOf(bool v2, std::string_view stat, std::optional<uint64_t> charged_bytes) {
  CgroupUsage usage;
  usage.rss_bytes = StatValue(stat, v2 ? "anon" : "total_rss");
  usage.page_faults = StatValue(stat, v2 ? "pgfault" : "total_pgfault");
  usage.major_page_faults = StatValue(stat, v2 ? "pgmajfault" : "total_pgmajfault");
  usage.memory_bytes = charged_bytes ? *charged_bytes : usage.rss_bytes + StatValue(stat, "file");
  usage.active_file_bytes = StatValue(stat, v2 ? "active_file" : "total_active_file");
  const uint64_t inactive = StatValue(stat, v2 ? "inactive_file" : "total_inactive_file");
  usage.working_set_bytes = usage.memory_bytes - std::min(inactive, usage.memory_bytes);
  return usage;
}

}  // namespace podloop
