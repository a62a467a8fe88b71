#pragma once

// The kernel's lists of CPUs and NUMA nodes, such as 0-2,5.

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace podloop {

using IdSet = std::set<int>;

// Ids are below 8192, as the kernel's are. An empty text is an empty set.
std::optional<IdSet> ParseIdList(std::string_view list);
std::string FormatIdList(const IdSet& ids);

}  // namespace podloop
