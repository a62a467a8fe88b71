#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace podloop::ctl {

struct ValidateOptions {
  std::vector<std::string> paths;  // Files, folders, or "-" for `in`.
  bool strict = false;             // Warnings fail too.
  bool json = false;               // Print the accepted objects as a v1 List.
  bool as_app = false;             // All the paths are one app. Otherwise each is judged by its place and its objects.
  std::string apps_dir = "/etc/podloop/apps";
  std::string manifest_dir = "/etc/kubernetes/manifests";
};

// `podloopctl validate`. Returns the exit code: 0 if all is valid, else 1.
int RunValidate(const ValidateOptions& options, std::FILE* in = stdin, std::FILE* out = stdout,
                std::FILE* err = stderr);

}  // namespace podloop::ctl
