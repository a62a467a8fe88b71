#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace podloop::services {

struct Ipv4 {
  uint32_t bits = 0;  // In the host's byte order.

  static std::optional<Ipv4> Parse(std::string_view text);
  std::string Text() const;
  bool IsLoopback() const { return bits >> 24 == 127; }
  auto operator<=>(const Ipv4&) const = default;
};

struct Ipv4Range {
  Ipv4 first;
  int prefix = 32;

  // Bits beyond the prefix are dropped.
  static std::optional<Ipv4Range> Parse(std::string_view text);
  std::string Text() const;
  uint64_t size() const { return uint64_t{1} << (32 - prefix); }
  bool Contains(Ipv4 address) const { return address >= first && address.bits - first.bits < size(); }
  auto operator<=>(const Ipv4Range&) const = default;
};

}  // namespace podloop::services
