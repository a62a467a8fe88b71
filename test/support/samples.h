#pragma once

#include <stdexcept>

#include "base/files.h"
#include "test/support/memory_disk.h"

namespace podloop {

// Copies the checked-in checkpoints of one kind to `disk`.
inline void LoadSamples(MemoryDisk& disk, const std::string& folder) {
  const auto names = ListFolder("test/samples/" + folder);
  if (!names) throw std::runtime_error(names.error().message);
  const std::string prefix = folder + "/";
  for (const std::string& name : *names) {
    const std::string path = prefix + name;
    disk.files[path] = *ReadFile("test/samples/" + path);
  }
}

}  // namespace podloop
