#pragma once

// The small steps that the readers of a pod's spec share. What is absent or of another type reads as empty.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "api/quantity.h"
#include "base/json.h"
#include "base/time.h"

namespace podloop {

// The enumerator at the place of `value` among `names`, or else the first.
template <class Enum>
Enum ReadEnum(JsonView value, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, value.Text());
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

template <class Reader>
auto ReadEach(JsonView list, Reader read) {
  std::vector<decltype(read(list))> items;
  items.reserve(list.Items().size());
  for (const JsonView item : list.Items()) items.push_back(read(item));
  return items;
}

template <class Reader>
auto ReadIfSet(JsonView value, Reader read) {
  return value ? std::optional(read(value)) : std::nullopt;
}

inline int ReadInt(JsonView value) { return static_cast<int>(value.Int()); }
inline int ReadIntOr(JsonView value, int fallback) { return value ? ReadInt(value) : fallback; }
inline std::string ReadTextOr(JsonView value, std::string_view fallback) {
  return std::string(value ? value.Text() : fallback);
}
// At most 68 years, so that adding it to a clock in nanoseconds cannot overflow.
inline Seconds ReadSeconds(JsonView value) { return Seconds(std::clamp<int64_t>(value.Int(), 0, INT32_MAX)); }

inline Quantity ReadQuantity(JsonView value) {
  const Result<Quantity> amount = Quantity::Parse(value.Text());
  return amount ? *amount : Quantity::Of(value.Int());
}

inline std::pair<std::string, std::string> ReadNameAndValue(JsonView pair) {
  return {pair["name"].String(), pair["value"].String()};
}

}  // namespace podloop
