#pragma once

// Numbers, times and texts as an operator would say them.

#include <string>
#include <string_view>

#include "base/time.h"

namespace podloop::words {

// Valid UTF-8 of about `bytes` at most, with "…" where it was cut.
std::string Shorten(std::string_view text, size_t bytes);
// "1 pod", "3 pods".
std::string Count(int64_t number, std::string_view noun);
// "once", "seven times", "12 times".
std::string Times(int64_t number);
// As kubectl shows an age: 45s, 3m12s, 47m, 5h3m, 12d.
std::string Roughly(Duration duration);
// 14:02:11 in the machine's time zone, with the date unless it is within a day of `now`.
std::string Clock(WallTime time, WallTime now);
// The start of a hash or an id, without a prefix such as "sha256:".
std::string ShortId(std::string_view id);

}  // namespace podloop::words
