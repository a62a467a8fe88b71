#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace podloop {

// An image reference, completed as runtimes complete it: busybox is docker.io/library/busybox:latest.
struct ImageName {
  std::string registry;  // With its port.
  std::string path;
  std::string tag;  // Empty only if there is a digest.
  std::string digest;
  // As it was written, plus ":latest" if it had neither tag nor digest. This is what the runtime is asked for, since
  // it may have a default registry of its own.
  std::string requested;

  std::string Repository() const { return registry + "/" + path; }
  // As the runtime lists it. A digest wins over a tag.
  std::string Canonical() const { return Repository() + (digest.empty() ? ":" + tag : "@" + digest); }
};

Result<ImageName> ParseImageName(std::string_view text);

}  // namespace podloop
