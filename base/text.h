#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace podloop {

std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);
// Keeps empty parts; an empty text has none.
std::vector<std::string_view> Split(std::string_view text, char separator);
// Splits at runs of white space.
std::vector<std::string_view> Words(std::string_view text);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);

bool IsValidUtf8(std::string_view text);
// Replaces each byte that is not part of a UTF-8 character with U+FFFD, as JSON requires.
std::string ValidUtf8(std::string_view text);
// A temporary that is already valid is handed on, not copied.
template <std::same_as<std::string> Temporary>
std::string ValidUtf8(Temporary&& text) {
  if (IsValidUtf8(text)) return std::forward<Temporary>(text);
  return ValidUtf8(std::string_view(text));
}
// One line that is safe on a terminal and in a log: control characters become escapes such as \n and \x1b.
std::string Printable(std::string_view text);

std::string EncodeBase64(std::string_view bytes);
// As strict as Go: padding is required, and only line ends are skipped.
std::optional<std::string> DecodeBase64(std::string_view text);

// FNV-1a: for noticing change and damage, not for secrecy. Stored checksums depend on it.
// Fingerprint(b, Fingerprint(a)) is that of a + b.
uint64_t Fingerprint(std::string_view bytes, uint64_t so_far = 0xcbf29ce484222325);

// The whole of `text` as a decimal number.
template <class Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number number{};
  const char* const begin = std::to_address(text.begin());
  const auto [end, error] = std::from_chars(begin, begin + text.size(), number);
  if (error != std::errc() || end != begin + text.size()) return std::nullopt;
  return number;
}

}  // namespace podloop
