#include "base/text.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>

namespace podloop {
namespace {

constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char LowerLetter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

// The length of the character that starts `text`, or 0 if there is none.
size_t CharacterLength(std::string_view text) {
  namespace utf = boost::nowide::utf;
  const auto* end = text.begin();
  return utf::is_valid_codepoint(utf::utf_traits<char>::decode(end, text.end())) ? end - text.begin() : 0;
}

// It has no early exit, so the compiler can take many bytes at a time.
bool IsAscii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80;
}

unsigned char* Unsigned(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

std::string_view Trim(std::string_view text) {
  const size_t first = text.find_first_not_of(kSpace);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string Lower(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), LowerLetter);
  return lower;
}

bool EqualsIgnoringCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, LowerLetter, LowerLetter);
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t begin = 0; !text.empty() && begin <= text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    parts.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::vector<std::string_view> Words(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t begin = text.find_first_not_of(kSpace); begin != std::string_view::npos;) {
    const size_t end = text.find_first_of(kSpace, begin);
    words.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(kSpace, end);
  }
  return words;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) text += separator;
    text += part;
  }
  return text;
}

bool IsValidUtf8(std::string_view text) {
  if (IsAscii(text)) return true;
  while (const size_t length = CharacterLength(text)) text.remove_prefix(length);
  return text.empty();
}

std::string ValidUtf8(std::string_view text) {
  if (IsValidUtf8(text)) return std::string(text);
  std::string valid;
  valid.reserve(text.size());
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    valid += length > 0 ? text.substr(0, length) : "\uFFFD";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

std::string Printable(std::string_view text) {
  std::string line;
  line.reserve(text.size());
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    size_t length = CharacterLength(text);
    const bool c1_control = length == 2 && lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
    if (length == 0 || lead < 0x20 || lead == 0x7F || c1_control) {
      line += lead == '\n' ? "\\n" : lead == '\t' ? "\\t" : lead == '\r' ? "\\r" : fmt::format("\\x{:02x}", lead);
      length = 1;
    } else {
      line += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return line;
}

std::string EncodeBase64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  const auto* const source = reinterpret_cast<const unsigned char*>(std::to_address(bytes.begin()));
  text.resize(EVP_EncodeBlock(Unsigned(text), source, static_cast<int>(bytes.size())));
  return text;
}

std::optional<std::string> DecodeBase64(std::string_view text) {
  std::string letters(text);
  std::erase_if(letters, [](char c) { return c == '\n' || c == '\r'; });
  // OpenSSL would take "=" anywhere, and spaces at either end.
  const std::string padding = letters.substr(std::min(letters.find_first_not_of(kBase64), letters.size()));
  if (letters.size() % 4 != 0 || !std::string_view("==").starts_with(padding)) return std::nullopt;
  std::string bytes(letters.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(Unsigned(bytes), Unsigned(letters), static_cast<int>(letters.size())) < 0) return std::nullopt;
  bytes.resize(bytes.size() - padding.size());
  return bytes;
}

uint64_t Fingerprint(std::string_view bytes, uint64_t so_far) {
  for (const char c : bytes) so_far = (so_far ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return so_far;
}

}  // namespace podloop
