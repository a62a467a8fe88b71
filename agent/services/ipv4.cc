#include "agent/services/ipv4.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "base/text.h"

namespace podloop::services {

std::optional<Ipv4> Ipv4::Parse(std::string_view text) {
  in_addr address{};
  if (inet_pton(AF_INET, std::string(text).c_str(), &address) != 1) return std::nullopt;
  return Ipv4{ntohl(address.s_addr)};
}

std::string Ipv4::Text() const {
  return fmt::format("{}.{}.{}.{}", bits >> 24, bits >> 16 & 255, bits >> 8 & 255, bits & 255);
}

std::optional<Ipv4Range> Ipv4Range::Parse(std::string_view text) {
  const std::vector<std::string_view> parts = Split(Trim(text), '/');
  if (parts.size() != 2) return std::nullopt;
  const std::optional<Ipv4> address = Ipv4::Parse(parts[0]);
  const std::optional<uint8_t> prefix = ParseNumber<uint8_t>(parts[1]);
  if (!address || !prefix || *prefix > 32) return std::nullopt;
  Ipv4Range range{*address, *prefix};
  range.first.bits &= ~static_cast<uint32_t>(range.size() - 1);
  return range;
}

std::string Ipv4Range::Text() const { return fmt::format("{}/{}", first.Text(), prefix); }

}  // namespace podloop::services
