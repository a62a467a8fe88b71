#pragma once

// Catch2 is version 2 on Debian 12 and version 3 on Debian 13. Tests use the names that this gives both.

#include <string>

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>

namespace podloop {
using Catch::Approx;
inline auto Contains(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }
}  // namespace podloop
#else
#include <catch2/catch.hpp>

namespace podloop {
inline auto Contains(const std::string& text) { return Catch::Matchers::Contains(text); }
}  // namespace podloop
#endif

namespace podloop {
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;
using Catch::Matchers::UnorderedEquals;
using Catch::Matchers::VectorContains;
}  // namespace podloop
