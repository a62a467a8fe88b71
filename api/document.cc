#include "api/document.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/document_builder.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

void AppendUtf8(std::string& text, uint32_t code) {
  constexpr uint8_t kLead[] = {0x00, 0xc0, 0xe0, 0xf0};
  int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(kLead[trailing] | (code >> (6 * trailing)));
  while (trailing-- > 0) text += static_cast<char>(0x80 | ((code >> (6 * trailing)) & 0x3f));
}

// `bytes` starts with a byte order mark.
std::optional<std::string> DecodeUtf16(std::string_view bytes) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  const size_t high = bytes.front() == '\xff' ? 1 : 0;
  const auto unit = [&](size_t at) -> uint32_t {
    return (static_cast<uint8_t>(bytes[at + high]) << 8) | static_cast<uint8_t>(bytes[at + 1 - high]);
  };
  std::string text;
  for (size_t at = 2; at < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xf800) == 0xd800) {
      at += 2;
      if (code >= 0xdc00 || at == bytes.size() || (unit(at) & 0xfc00) != 0xdc00) return std::nullopt;
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    AppendUtf8(text, code);
  }
  return text;
}

// Files that were joined with `cat` have a mark at the start of each part.
std::string WithoutByteOrderMarks(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    if (text.starts_with(kUtf8Mark)) text.remove_prefix(kUtf8Mark.size());
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    clean += line;
    text.remove_prefix(line.size());
  }
  return clean;
}

Documents ReadUtf8(std::string_view text, std::string_view file) {
  const std::string_view start = Trim(text);
  if (!start.starts_with('{') && !start.starts_with("//") && !start.starts_with("/*")) return ReadYaml(text, file);
  Documents as_json = ReadJson(text, file);
  // YAML would take a comment for part of a key or a value.
  if (!as_json.error || as_json.error->message == kJsonComment) return as_json;
  Documents as_yaml = ReadYaml(text, file);
  const bool meant_as_json = Trim(start.substr(1)).starts_with('"');
  return as_yaml.error && meant_as_json && as_json.error->line >= as_yaml.error->line ? as_json : std::move(as_yaml);
}

}  // namespace

int Document::LineOf(std::string_view path) const {
  for (size_t end = path.size();;) {
    const uint64_t hash = HashPath(path.substr(0, end));
    const auto after = std::ranges::upper_bound(lines, hash, {}, &std::pair<uint64_t, int>::first);
    if (after != lines.begin() && std::prev(after)->first == hash) return std::prev(after)->second;
    if (end == 0) return 0;
    end = path.find_last_of(".[", end - 1);
    if (end == std::string_view::npos) end = 0;
  }
}

Documents ReadDocuments(std::string_view bytes, std::string_view file) {
  const auto refuse = [&](std::string message) {
    return Documents{.error = Problem{.file = std::string(file), .message = std::move(message)}};
  };
  if (bytes.size() > kMaxFileBytes) return refuse(fmt::format("is larger than {} MiB", kMaxFileBytes >> 20));
  std::optional<std::string> decoded;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    decoded = DecodeUtf16(bytes);
    if (!decoded) return refuse("is not valid UTF-16; save it as UTF-8");
    bytes = *decoded;
  }
  if (bytes.find('\0') != std::string_view::npos) return refuse("holds NUL bytes; save it as UTF-8 text");
  if (bytes.find(kUtf8Mark) != std::string_view::npos) return ReadUtf8(WithoutByteOrderMarks(bytes), file);
  return ReadUtf8(bytes, file);
}

}  // namespace podloop
