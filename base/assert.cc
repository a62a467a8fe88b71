#include "base/assert.h"

#include <fmt/core.h>

#include <cstdlib>

namespace podloop {

void FailAssertion(std::string_view what, const char* file, int line) {
  fmt::print(stderr, "{}:{}: a bug in podloop: {}\n", file, line, what);
  std::abort();
}

}  // namespace podloop
