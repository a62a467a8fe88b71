#pragma once

// Helpers for the kernel's small text files.

#include <cstdint>
#include <string>
#include <string_view>

namespace podloop {

// Empty if it cannot be read.
std::string ReadTrimmed(const std::string& path);
// The rest of the first line that starts with `key`, trimmed; empty if there is none.
std::string_view ValueAfter(std::string_view text, std::string_view key);
// 2048 for "2048 kB"; 0 if there is no number.
int64_t LeadingNumber(std::string_view text);
// `path`, or else its closest ancestor that exists.
std::string NearestExisting(std::string path);

}  // namespace podloop
