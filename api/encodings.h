#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace podloop {

// A stretch of text, and what it would mean if it were encoded.
struct EncodedRun {
  size_t begin;
  size_t end;
  std::string bytes;
};

// Every stretch that could be base64 (in either alphabet, from any offset), hex, or a URL's or a form's escapes.
std::vector<EncodedRun> FindEncodedRuns(std::string_view text);

}  // namespace podloop
