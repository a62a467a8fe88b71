#include "agent/server/byte_range.h"

#include <algorithm>

#include "base/text.h"

namespace podloop {

Result<std::optional<ByteRange>> ParseByteRange(std::string_view header, uint64_t size) {
  constexpr std::string_view kUnit = "bytes=";
  if (!header.starts_with(kUnit) || header.find(',') != std::string_view::npos || size == 0) return std::nullopt;
  const Error invalid{"invalid range", Code::kInvalid};
  const std::vector<std::string_view> ends = Split(Trim(header.substr(kUnit.size())), '-');
  if (ends.size() != 2) return invalid;
  const std::optional<uint64_t> first = ParseNumber<uint64_t>(ends[0]);
  const std::optional<uint64_t> last = ends[1].empty() ? size - 1 : ParseNumber<uint64_t>(ends[1]);
  // "-500" is the last 500 bytes.
  if (ends[0].empty() && !ends[1].empty() && last.value_or(0) > 0) return ByteRange{size - std::min(*last, size), size};
  if (!first || !last || *first > *last || *first >= size) return invalid;
  return ByteRange{*first, std::min(*last, size - 1) + 1};
}

}  // namespace podloop
