#pragma once

#include <sys/stat.h>

#include <string>

namespace podloop {

// False if either is missing. Blocks.
inline bool IsSameFile(const std::string& one, const std::string& other) {
  struct stat a{};
  struct stat b{};
  return stat(one.c_str(), &a) == 0 && stat(other.c_str(), &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

}  // namespace podloop
