#pragma once

#include <cstdlib>
#include <string_view>

#include "test/support/catch.h"

namespace podloop {

// Catch2 2 cannot skip a test, so it fails, and CTest skips it when it reads "skipped". See podloop_tagged_test.
inline void Skip(std::string_view why) {
  const char* ci = std::getenv("CI");
  const bool may_skip = ci == nullptr || std::string_view(ci) != "true";
  FAIL((may_skip ? "skipped: " : "") << why);
}

}  // namespace podloop
