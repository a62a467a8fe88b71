#include "base/time.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  const std::optional<WallTime> time = ParseTime(input);
  Require(!time || ParseTime(FormatTime(*time, 9)) == time, "a time equals its own spelling");
}
