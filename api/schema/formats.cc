#include "api/schema/formats.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

bool IsLowerOrDigit(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }
bool IsLetterOrDigit(char c) { return IsLowerOrDigit(c) || (c >= 'A' && c <= 'Z'); }

bool IsMadeOf(std::string_view text, bool (*basic)(char), std::string_view marks) {
  const auto allowed = [&](char c) { return basic(c) || marks.find(c) != std::string_view::npos; };
  return !text.empty() && std::ranges::all_of(text, allowed);
}

// The marks may only be inside.
bool IsWord(std::string_view text, bool (*basic)(char), std::string_view marks) {
  return IsMadeOf(text, basic, marks) && basic(text.front()) && basic(text.back());
}

template <class Predicate>
bool IsDotted(std::string_view text, Predicate is_part) {
  return !text.empty() && text.size() <= 253 && std::ranges::all_of(Split(text, '.'), is_part);
}

bool IsDnsLabel(std::string_view text) { return text.size() <= 63 && IsWord(text, IsLowerOrDigit, "-"); }
bool IsLabelWord(std::string_view text) { return text.size() <= 63 && IsWord(text, IsLetterOrDigit, "-_."); }

bool IsDnsSubdomain(std::string_view text) {
  return IsDotted(text, [](std::string_view part) { return IsWord(part, IsLowerOrDigit, "-"); });
}

bool IsSearchDomain(std::string_view text) {
  return text == "." ||
         IsDotted(text.substr(0, text.size() - (text.ends_with('.') ? 1 : 0)), [](std::string_view part) {
           return IsWord(part.substr(part.starts_with('_') ? 1 : 0), IsLowerOrDigit, "-_");
         });
}

bool IsQualifiedName(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return IsLabelWord(text);
  return IsDnsSubdomain(text.substr(0, slash)) && IsLabelWord(text.substr(slash + 1));
}

bool IsPortName(std::string_view text) {
  return text.size() <= 15 && IsDnsLabel(text) && text.find("--") == std::string_view::npos &&
         text.find_first_not_of("0123456789-") != std::string_view::npos;
}

// Kubernetes lets IPv4 numbers have leading zeros, which inet_pton does not.
bool IsIpAddress(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, '.');
  const auto is_byte = [](std::string_view part) { return ParseNumber<uint8_t>(part).has_value(); };
  in6_addr address{};
  return (parts.size() == 4 && std::ranges::all_of(parts, is_byte)) ||
         (text.find('\0') == std::string_view::npos && inet_pton(AF_INET6, std::string(text).c_str(), &address) == 1);
}

bool IsFileName(std::string_view text) {
  return text.size() <= 253 && IsMadeOf(text, IsLetterOrDigit, "-_.") && text != "." && !text.starts_with("..");
}

bool IsSysctl(std::string_view text) {
  std::string dotted(text);
  std::ranges::replace(dotted, '/', '.');
  return IsDotted(dotted, [](std::string_view part) { return IsWord(part, IsLowerOrDigit, "-_"); });
}

bool StepsBack(std::string_view path) { return ("/" + std::string(path) + "/").find("/../") != std::string::npos; }

std::string_view Unless(bool fine, std::string_view fault) { return fine ? "" : fault; }

}  // namespace

bool IsAmong(std::string_view word, std::string_view words) { return std::ranges::count(Words(words), word) > 0; }

std::string_view SyntaxFault(Syntax syntax, std::string_view text) {
  constexpr std::string_view kSubdomainRule =
      "must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end of each part";
  constexpr std::string_view kQualifiedRule =
      "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional "
      "prefix such as example.com/";
  using enum Syntax;
  switch (syntax) {
    case kAny: return "";
    case kDnsLabel:
      return Unless(IsDnsLabel(text),
                    "must be at most 63 lower-case letters, digits and '-', with a letter or digit at each end");
    case kDnsSubdomain: return Unless(IsDnsSubdomain(text), kSubdomainRule);
    case kNamePrefix:
      return Unless(IsDnsSubdomain(std::string(text) + (text.ends_with('-') ? "a" : "")), kSubdomainRule);
    case kSearchDomain: return Unless(IsSearchDomain(text), "must be a lower-case domain such as example.com");
    case kQualifiedName: return Unless(IsQualifiedName(text), kQualifiedRule);
    case kAnnotationKey: return Unless(IsQualifiedName(Lower(text)), kQualifiedRule);
    case kLabelValue:
      return Unless(text.empty() || IsLabelWord(text),
                    "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end");
    case kFolderName:
      return Unless(text.size() <= 63 && IsWord(text, IsLetterOrDigit, "-."),
                    "names a folder, so must be at most 63 letters, digits, '-' and '.', with a letter or digit at "
                    "each end");
    case kPortName:
      return Unless(IsPortName(text),
                    "must be at most 15 lower-case letters, digits and single inner '-', with at least one letter");
    case kHeaderName: return Unless(IsMadeOf(text, IsLetterOrDigit, "-"), "must be letters, digits and '-'");
    case kIpAddress: return Unless(IsIpAddress(text), "must be an IP address such as 10.9.8.7 or 2001:db8::1");
    case kEnvName:
      return Unless(IsMadeOf(
                        text, [](char c) { return c >= ' ' && c <= '~' && c != '='; }, ""),
                    "must be printable ASCII without '='");
    case kDataKey:
      return Unless(IsFileName(text), "must be at most 253 letters, digits, '-', '_' and '.', not '.' or '..*'");
    case kSysctl: return Unless(IsSysctl(text), "must be a sysctl name such as net.ipv4.tcp_syncookies");
    case kUnpadded: return Unless(Trim(text) == text, "must not start or end with white space");
    case kHostPath: return Unless(!StepsBack(text), "must not contain '..'");
    case kAbsolutePath: return Unless(text.starts_with('/'), "must be an absolute path");
    case kRelativePath:
      return Unless(!text.starts_with('/') && !StepsBack(text), "must be a relative path without '..'");
    case kVolumeFile:
      return Unless(!text.starts_with('/') && !text.starts_with("..") && !StepsBack(text),
                    "must be a relative path that neither contains nor starts with '..'");
  }
  return "";
}

}  // namespace podloop
