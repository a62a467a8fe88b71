#pragma once

#include <string_view>

namespace podloop {

[[noreturn]] void FailAssertion(std::string_view what, const char* file, int line);

}  // namespace podloop

// For podloop's own bugs, in every build. Bad input and a runtime's answers must never reach one.
#define PODLOOP_ASSERT(holds, what) ((holds) ? void() : ::podloop::FailAssertion(what, __FILE__, __LINE__))
