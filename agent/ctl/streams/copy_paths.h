#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace podloop::ctl {

// What `cp SOURCE TARGET` asks for. Both paths begin with / or with ./, so no program takes one for a flag.
struct CopyPaths {
  std::string pod;
  bool to_pod = false;
  std::string source;
  std::string target;
  bool operator==(const CopyPaths&) const = default;
};
Result<CopyPaths> ParseCopyPaths(std::string_view source, std::string_view target);

// The name that `source` gets in a target that is a folder: "." if it stands for its contents, as `dir/.` does.
std::string NameInFolder(std::string_view source);

}  // namespace podloop::ctl
