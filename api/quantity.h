#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/result.h"

namespace podloop {

// A Kubernetes resource quantity, such as 250m or 64Mi.
class Quantity {
 public:
  enum class Format : uint8_t { kDecimal, kBinary, kExponent };

  Quantity() = default;
  static Quantity Of(int64_t value, Format format = Format::kDecimal) { return {Nanos{value} * 1'000'000'000, format}; }
  static Quantity OfMilli(int64_t value) { return {Nanos{value} * 1'000'000, Format::kDecimal}; }
  static Result<Quantity> Parse(std::string_view text);

  // Both round up and saturate.
  int64_t Value() const;
  int64_t MilliValue() const;
  Quantity RoundedUpToMilli() const;
  // The canonical spelling.
  std::string String() const;

  Quantity& operator+=(const Quantity& other);
  Quantity& operator-=(const Quantity& other);
  bool operator==(const Quantity& other) const { return nanos_ == other.nanos_; }
  std::strong_ordering operator<=>(const Quantity& other) const { return nanos_ <=> other.nanos_; }

 private:
  using Nanos = __int128;
  Quantity(Nanos nanos, Format format) : nanos_(nanos), format_(format) {}
  Nanos nanos_ = 0;
  Format format_ = Format::kDecimal;
};

using ResourceList = std::map<std::string, Quantity, std::less<>>;

// Zero if absent.
inline Quantity AmountOf(const ResourceList& list, std::string_view resource) {
  const auto found = list.find(resource);
  return found == list.end() ? Quantity() : found->second;
}

struct Resources {
  ResourceList requests;
  ResourceList limits;
  bool operator==(const Resources&) const = default;
};

}  // namespace podloop
