#pragma once

// The text of cgroups' files.

#include <optional>
#include <string_view>

#include "runtime/cgroups/cgroups.h"

namespace podloop {

// From lines of "key value". 0 if there is none.
uint64_t StatValue(std::string_view text, std::string_view key);
// From memory.stat, and the charge that the root of v2 does not have.
CgroupUsage MemoryUsageOf(bool v2, std::string_view stat, std::optional<uint64_t> charged_bytes);

}  // namespace podloop
