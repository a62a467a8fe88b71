#include "api/image_name.h"

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kLowerOrDigit = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr size_t kMaxRepositoryLength = 255;
constexpr size_t kMaxTagLength = 128;

bool ConsistsOf(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

// Runs of lower-case letters and digits, joined by ".", "_", "__" or any number of dashes.
bool IsPathComponent(std::string_view text) {
  while (true) {
    const size_t run = text.find_first_not_of(kLowerOrDigit);
    if (text.empty() || run == 0) return false;
    if (run == std::string_view::npos) return true;
    text.remove_prefix(run);
    const std::string_view joint = text.substr(0, text.find_first_of(kLowerOrDigit));
    if (joint != "." && joint != "_" && joint != "__" && !ConsistsOf(joint, "-")) return false;
    text.remove_prefix(joint.size());
  }
}

bool IsRegistry(std::string_view text) {
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    if (!ConsistsOf(text.substr(colon + 1), "0123456789")) return false;
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) {
    return ConsistsOf(text.substr(1, text.size() - 2), "0123456789abcdefABCDEF:");
  }
  return !text.empty() && std::ranges::all_of(Split(text, '.'), [](std::string_view label) {
    return ConsistsOf(Lower(label), "abcdefghijklmnopqrstuvwxyz0123456789-") && label.front() != '-' &&
           label.back() != '-';
  });
}

bool IsTag(std::string_view text) {
  return text.size() <= kMaxTagLength && ConsistsOf(Lower(text), "abcdefghijklmnopqrstuvwxyz0123456789_.-") &&
         text.front() != '.' && text.front() != '-';
}

bool IsHex(std::string_view text, size_t length) {
  return text.size() == length && ConsistsOf(text, "0123456789abcdef");
}

bool IsDigest(std::string_view text) {
  return (text.starts_with("sha256:") && IsHex(text.substr(7), 64)) ||
         (text.starts_with("sha384:") && IsHex(text.substr(7), 96)) ||
         (text.starts_with("sha512:") && IsHex(text.substr(7), 128));
}

// Leaves the tag empty if none is written.
Result<ImageName> SplitImageName(std::string_view text) {
  const Error malformed{"invalid reference format", Code::kInvalid};
  if (IsHex(text, 64)) return Error{"invalid repository name: cannot be 64 hexadecimal digits", Code::kInvalid};
  ImageName name{.registry = "docker.io"};
  if (const size_t at = text.find('@'); at != std::string_view::npos) {
    name.digest = text.substr(at + 1);
    if (!IsDigest(name.digest)) return Error{"invalid reference format: malformed digest", Code::kInvalid};
    text = text.substr(0, at);
  }
  if (const size_t slash = text.find('/'); slash != std::string_view::npos) {
    const std::string_view first = text.substr(0, slash);
    if (first == "localhost" || first.find_first_of(".:") != std::string_view::npos || Lower(first) != first) {
      // A first part such as "my_team.x" is no host name, yet the reference grammar takes it as a path.
      if (!IsRegistry(first) && !IsPathComponent(first)) return malformed;
      if (first != "index.docker.io") name.registry = first;
      text.remove_prefix(slash + 1);
    }
  }
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
    name.tag = text.substr(colon + 1);
    if (!IsTag(name.tag)) return malformed;
    text = text.substr(0, colon);
  }
  if (Lower(text) != text) return Error{"invalid reference format: repository name must be lowercase", Code::kInvalid};
  if (text.empty() || !std::ranges::all_of(Split(text, '/'), IsPathComponent)) return malformed;
  const bool official = name.registry == "docker.io" && text.find('/') == std::string_view::npos;
  name.path = (official ? "library/" : "") + std::string(text);
  if (name.path.size() > kMaxRepositoryLength) {
    return Error{"repository name must not be more than 255 characters", Code::kInvalid};
  }
  return name;
}

}  // namespace

Result<ImageName> ParseImageName(std::string_view text) {
  Result<ImageName> name = SplitImageName(text);
  if (name && name->tag.empty() && name->digest.empty()) name->tag = "latest";
  return name;
}

Result<std::string> WithDefaultTag(std::string_view text) {
  const Result<ImageName> name = SplitImageName(text);
  if (!name) return name.error();
  return std::string(text) + (name->tag.empty() && name->digest.empty() ? ":latest" : "");
}

}  // namespace podloop
