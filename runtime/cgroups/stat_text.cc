#include "runtime/cgroups/stat_text.h"

#include <algorithm>

#include "base/text.h"

namespace podloop {

uint64_t StatValue(std::string_view text, std::string_view key) {
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const std::string_view rest = text.substr(at + key.size());
    if ((at > 0 && text[at - 1] != '\n') || !rest.starts_with(' ')) continue;
    return ParseNumber<uint64_t>(Trim(rest.substr(0, rest.find('\n')))).value_or(0);
  }
  return 0;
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
