#include "api/document/document.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/document/document_builder.h"
#include "base/text.h"

namespace podloop {
namespace {

// YAML in flow style opens with a brace too, but not with a quoted key, and no line of JSON starts with "---".
bool IsJson(std::string_view bytes) {
  const std::string_view text = Trim(bytes);
  return text.starts_with('{') && Trim(text.substr(1)).starts_with('"') && text.find("\n---") == std::string_view::npos;
}

}  // namespace

int Document::LineOf(std::string_view path) const {
  for (size_t end = path.size();;) {
    const uint64_t hash = Fingerprint(path.substr(0, end));
    const auto after = std::ranges::upper_bound(lines, hash, {}, &std::pair<uint64_t, int>::first);
    if (after != lines.begin() && std::prev(after)->first == hash) return std::prev(after)->second;
    if (end == 0) return 0;
    end = path.find_last_of(".[", end - 1);
    if (end == std::string_view::npos) end = 0;
  }
}

Documents ReadDocuments(std::string_view bytes, std::string_view file) {
  if (bytes.size() > kMaxFileBytes) {
    const std::string message = fmt::format("is larger than {} MiB", kMaxFileBytes >> 20);
    return {.error = Problem{.file = std::string(file), .message = message}};
  }
  if (bytes.starts_with("\ufeff")) bytes.remove_prefix(3);  // Boost.JSON takes no byte order mark.
  return IsJson(bytes) ? ReadJson(bytes, file) : ReadYaml(bytes, file);
}

}  // namespace podloop
