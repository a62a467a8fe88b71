#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace podloop {

// An image reference, normalised: "busybox" is docker.io, library/busybox, latest.
struct ImageName {
  std::string registry;  // With its port, if any.
  std::string path;
  std::string tag;     // "latest" if there is neither tag nor digest.
  std::string digest;  // Such as sha256:<hex>; may be empty.
  bool operator==(const ImageName&) const = default;

  std::string Repository() const { return registry + "/" + path; }
  // As a runtime lists it. A digest wins over a tag.
  std::string String() const { return Repository() + (digest.empty() ? ":" + tag : "@" + digest); }
};

Result<ImageName> ParseImageName(std::string_view text);
// The text as written, plus ":latest" if it has neither tag nor digest: what the kubelet hands to the runtime.
Result<std::string> WithDefaultTag(std::string_view text);

}  // namespace podloop
