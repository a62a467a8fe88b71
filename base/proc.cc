#include "base/proc.h"

#include "base/files.h"
#include "base/text.h"

namespace podloop {

std::string ReadTrimmed(const std::string& path) {
  const auto text = ReadFile(path);
  return text ? std::string(Trim(*text)) : std::string();
}

std::string_view ValueAfter(std::string_view text, std::string_view key) {
  for (const std::string_view line : Split(text, '\n')) {
    if (line.starts_with(key)) return Trim(line.substr(key.size()));
  }
  return {};
}

int64_t LeadingNumber(std::string_view text) {
  return ParseNumber<int64_t>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
}

std::string NearestExisting(std::string path) {
  while (path.size() > 1 && !PathExists(path)) path = ParentOf(path);
  return path;
}

}  // namespace podloop
