#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace podloop {

// Each fuzzer defines this.
void FuzzOne(std::string_view input);

inline void Require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "does not hold: %s\n", property);
  std::abort();
}

}  // namespace podloop

// NOLINTNEXTLINE(misc-definitions-in-headers): each fuzzer is one file.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  podloop::FuzzOne({reinterpret_cast<const char*>(data), size});
  return 0;
}
