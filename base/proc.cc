#include "base/proc.h"

#include "base/files.h"
#include "base/text.h"

namespace podloop {

std::string ReadTrimmed(const std::string& path) {
  const auto text = ReadFile(path);
  return text ? std::string(Trim(*text)) : std::string();
}

std::string_view ValueAfter(std::string_view text, std::string_view key) {
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    text.remove_prefix(at + key.size());
    return Trim(text.substr(0, text.find('\n')));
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
