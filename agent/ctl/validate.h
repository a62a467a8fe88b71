#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace podloop {

struct ValidateOptions {
  std::vector<std::string> paths;  // Files, folders, or "-" for `in`.
  bool strict = false;             // Warnings fail too.
  bool json = false;               // Print the accepted objects as a v1 List.
};

// `podloopctl validate`. Returns the exit code: 0 if all is valid, else 1.
int RunValidate(const ValidateOptions& options, std::FILE* in = stdin, std::FILE* out = stdout,
                std::FILE* err = stderr);

}  // namespace podloop
