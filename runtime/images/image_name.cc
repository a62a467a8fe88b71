#include "runtime/images/image_name.h"

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kLongestRepository = 255;
constexpr size_t kLongestTag = 128;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLowerOrDigit(char c) { return IsDigit(c) || (c >= 'a' && c <= 'z'); }
bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool IsLetterOrDigit(char c) { return IsLowerOrDigit(c) || IsUpper(c); }
bool IsHex(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == std::string_view::npos; }

// Runs of letters and digits, joined by one dot, one or two underscores, or any number of dashes.
bool IsPathPart(std::string_view part) {
  if (part.empty() || !IsLowerOrDigit(part.front()) || !IsLowerOrDigit(part.back())) return false;
  for (auto at = part.begin(); at != part.end();) {
    const auto begin = std::find_if_not(at, part.end(), IsLowerOrDigit);
    at = std::find_if(begin, part.end(), IsLowerOrDigit);
    const std::string_view joint(begin, at);
    if (joint != "." && joint != "_" && joint != "__" && joint.find_first_not_of('-') != std::string_view::npos) {
      return false;
    }
  }
  return true;
}

bool IsHostLabel(std::string_view label) {
  return !label.empty() && label.front() != '-' && label.back() != '-' &&
         std::ranges::all_of(label, [](char c) { return IsLetterOrDigit(c) || c == '-'; });
}

bool IsRegistry(std::string_view text) {
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    if (colon + 1 == text.size() || !std::ranges::all_of(text.substr(colon + 1), IsDigit)) return false;
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) {
    return text.size() > 2 && text.find_first_not_of("0123456789abcdefABCDEF:", 1) == text.size() - 1;
  }
  return !text.empty() && std::ranges::all_of(Split(text, '.'), IsHostLabel);
}

bool IsTag(std::string_view tag) {
  return !tag.empty() && tag.size() <= kLongestTag && tag.front() != '.' && tag.front() != '-' &&
         std::ranges::all_of(tag, [](char c) { return IsLetterOrDigit(c) || c == '_' || c == '.' || c == '-'; });
}

bool IsDigest(std::string_view digest) {
  const auto is = [&](std::string_view prefix, size_t length) {
    return digest.starts_with(prefix) && digest.size() == prefix.size() + length && IsHex(digest.substr(prefix.size()));
  };
  return is("sha256:", 64) || is("sha384:", 96) || is("sha512:", 128);
}

Error BadReference(std::string_view detail) {
  return {"invalid reference format: " + std::string(detail), Code::kInvalid};
}

}  // namespace

Result<ImageName> ParseImageName(std::string_view text) {
  ImageName name{.registry = "docker.io", .requested = std::string(text)};
  if (const size_t at = text.find('@'); at != std::string_view::npos) {
    name.digest = text.substr(at + 1);
    if (!IsDigest(name.digest)) return BadReference("a digest is sha256: and 64 lower-case hex digits");
    text = text.substr(0, at);
  }
  if (const size_t colon = text.find_last_of(":/"); colon != std::string_view::npos && text[colon] == ':') {
    name.tag = text.substr(colon + 1);
    if (!IsTag(name.tag)) return BadReference("a tag is up to 128 letters, digits, '_', '.' and '-'");
    text = text.substr(0, colon);
  } else if (name.digest.empty()) {
    name.tag = "latest";
    name.requested += ":latest";
  }
  if (text.size() > kLongestRepository) return BadReference("repository name must not be more than 255 characters");

  const std::string_view first = text.substr(0, text.find('/'));
  if (first != text && (first == "localhost" || first.find_first_of(".:") != std::string_view::npos ||
                        std::ranges::any_of(first, IsUpper))) {
    if (!IsRegistry(first)) return BadReference("the registry is not a host name with an optional port");
    if (first != "index.docker.io") name.registry = first;
    text.remove_prefix(first.size() + 1);
  }
  if (std::ranges::any_of(text, IsUpper)) return BadReference("repository name must be lowercase");
  if (text.empty() || !std::ranges::all_of(Split(text, '/'), IsPathPart)) {
    return BadReference("a repository is letters and digits joined by '/', '.', '_' or '-'");
  }
  const bool official = name.registry == "docker.io" && text.find('/') == std::string_view::npos;
  name.path = (official ? "library/" : "") + std::string(text);
  return name;
}

}  // namespace podloop
