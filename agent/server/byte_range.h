#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/result.h"

namespace podloop {

struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;  // One past the last.
  bool operator==(const ByteRange&) const = default;
};

// The part of a file that a Range header asks for. Nothing stands for the whole: no header, another unit or several
// ranges. It fails if the range is malformed or lies past the end.
Result<std::optional<ByteRange>> ParseByteRange(std::string_view header, uint64_t size);

}  // namespace podloop
