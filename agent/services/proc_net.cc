#include "agent/services/proc_net.h"

#include <arpa/inet.h>

#include <bit>
#include <cstdlib>

namespace podloop::services {
namespace {

uint32_t HexNumber(std::string_view digits) { return std::strtoul(std::string(digits).c_str(), nullptr, 16); }
Ipv4 HexAddress(std::string_view digits) { return {ntohl(HexNumber(digits))}; }

std::optional<Ipv4> BoundAddress(std::string_view digits) {
  if (digits.size() == 8) return HexAddress(digits);
  if (digits.size() != 32 || digits.find_first_not_of('0') < 16) return std::nullopt;
  const bool is_any = digits.find_first_not_of('0') == std::string_view::npos;
  const bool is_mapped = HexAddress(digits.substr(16, 8)).bits == 0xffff;
  return is_any || is_mapped ? std::optional(HexAddress(digits.substr(24))) : std::nullopt;
}

}  // namespace

std::vector<MachineRoute> ParseRoutes(std::string_view table) {
  std::vector<MachineRoute> routes;
  for (const std::string_view line : Split(table, '\n')) {
    const std::vector<std::string_view> columns = Words(line);
    if (columns.size() < 8 || columns[0] == "Iface" || columns[0] == "lo" || columns[0] == "*") continue;
    const Ipv4Range range{HexAddress(columns[1]), std::popcount(HexNumber(columns[7]))};
    if (range.prefix >= 8) routes.push_back({range, std::string(columns[0]), HexNumber(columns[2]) == 0});
  }
  return routes;
}

std::vector<ListeningPort> ParseListeners(std::string_view table, Protocol protocol) {
  const std::string_view waiting = protocol == Protocol::kTcp ? "0A" : "07";  // LISTEN; not connected.
  std::vector<ListeningPort> ports;
  for (const std::string_view line : Split(table, '\n')) {
    const std::vector<std::string_view> columns = Words(line);
    if (columns.size() < 4 || columns[3] != waiting) continue;
    const std::vector<std::string_view> local = Split(columns[1], ':');
    const std::optional<Ipv4> address = local.size() == 2 ? BoundAddress(local[0]) : std::nullopt;
    if (address && !address->IsLoopback()) ports.push_back({protocol, *address, static_cast<int>(HexNumber(local[1]))});
  }
  return ports;
}

}  // namespace podloop::services
