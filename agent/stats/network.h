#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace podloop {

struct InterfaceTraffic {
  struct Direction {
    uint64_t bytes = 0;
    uint64_t packets = 0;
    uint64_t errors = 0;
    uint64_t dropped = 0;
    bool operator==(const Direction&) const = default;
  };
  std::string name;
  Direction received;
  Direction sent;
  bool operator==(const InterfaceTraffic&) const = default;
};

// A pod with NET_ADMIN can make any number.
inline constexpr size_t kMostInterfaces = 256;

// From the text of /proc/<pid>/net/dev. As in cAdvisor, loopback and the node's ends of pods' links are left out.
std::vector<InterfaceTraffic> ParseInterfaces(std::string_view text);
// From the text of /proc/net/route. Empty if there is no default route.
std::string DefaultRouteInterface(std::string_view routes);

}  // namespace podloop
