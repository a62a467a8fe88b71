#pragma once

// The syntax of Kubernetes' names, keys and paths.

#include <cstdint>
#include <string_view>

namespace podloop {

enum class Syntax : uint8_t {
  kAny,
  kDnsLabel,
  kDnsSubdomain,
  kNamePrefix,
  kSearchDomain,
  kQualifiedName,
  kAnnotationKey,
  kLabelValue,
  kFolderName,
  kPortName,
  kHeaderName,
  kIpAddress,
  kEnvName,
  kDataKey,
  kSysctl,
  kUnpadded,
  kHostPath,
  kAbsolutePath,
  kRelativePath,
  kVolumeFile,
};

// What `text` would have to be, as "must be ..."; empty if it is fine.
std::string_view SyntaxFault(Syntax syntax, std::string_view text);
inline bool Matches(Syntax syntax, std::string_view text) { return SyntaxFault(syntax, text).empty(); }

// `words` are separated by spaces.
bool IsAmong(std::string_view word, std::string_view words);

}  // namespace podloop
