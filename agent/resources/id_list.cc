#include "agent/resources/id_list.h"

#include "base/text.h"

namespace podloop {

std::optional<IdSet> ParseIdList(std::string_view list) {
  constexpr int kMostIds = 8192;
  IdSet ids;
  if (Trim(list).empty()) return ids;
  for (const std::string_view range : Split(list, ',')) {
    const auto ends = Split(Trim(range), '-');
    if (ends.empty() || ends.size() > 2) return std::nullopt;
    const auto first = ParseNumber<int>(ends.front());
    const auto last = ParseNumber<int>(ends.back());
    if (!first || !last || *first > *last || *last >= kMostIds) return std::nullopt;
    for (int id = *first; id <= *last; ++id) ids.insert(id);
  }
  return ids;
}

std::string FormatIdList(const IdSet& ids) {
  std::string list;
  for (auto id = ids.begin(); id != ids.end();) {
    const int first = *id;
    int last = first;
    while (++id != ids.end() && *id == last + 1) last = *id;
    list += (list.empty() ? "" : ",") + std::to_string(first);
    if (last > first) list += "-" + std::to_string(last);
  }
  return list;
}

}  // namespace podloop
