#include "base/time.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  const std::optional<Duration> duration = ParseDuration(input);
  Require(!duration || ParseDuration(FormatDuration(*duration)) == duration, "a duration equals its own spelling");
}
