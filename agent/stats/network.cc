#include "agent/stats/network.h"

#include <algorithm>

#include "base/text.h"

namespace podloop {

std::vector<InterfaceTraffic> ParseInterfaces(std::string_view text) {
  constexpr std::string_view kLeftOut[] = {"veth", "docker", "nerdctl"};
  std::vector<InterfaceTraffic> interfaces;
  for (const std::string_view line : Split(text, '\n')) {
    const size_t colon = line.rfind(':');
    if (colon == std::string_view::npos || interfaces.size() == kMostInterfaces) continue;
    const std::string name = ValidUtf8(Trim(line.substr(0, colon)));
    if (name == "lo" || std::ranges::any_of(kLeftOut, [&](auto prefix) { return name.starts_with(prefix); })) continue;
    // Eight columns for each direction.
    const std::vector<std::string_view> columns = Words(line.substr(colon + 1));
    if (columns.size() < 16 || std::ranges::count(interfaces, name, &InterfaceTraffic::name) > 0) continue;
    const auto at = [&](size_t column) { return ParseNumber<uint64_t>(columns[column]).value_or(0); };
    interfaces.push_back({name, {at(0), at(1), at(2), at(3)}, {at(8), at(9), at(10), at(11)}});
  }
  return interfaces;
}

std::string DefaultRouteInterface(std::string_view routes) {
  for (const std::string_view line : Split(routes, '\n')) {
    // The interface, the destination and, in the eighth column, its mask.
    const std::vector<std::string_view> columns = Words(line);
    if (columns.size() >= 8 && columns[1] == "00000000" && columns[7] == "00000000") return ValidUtf8(columns[0]);
  }
  return "";
}

}  // namespace podloop
