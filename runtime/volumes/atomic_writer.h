#pragma once

// The kubelet's layout for volumes of files: each top-level name links through ..data to a folder that holds one whole
// version, so that a reader sees all of an update or none of it. It blocks.

#include "runtime/spec/projection.h"

namespace podloop {

struct VolumeVersion {
  ProjectedFiles files;
  std::string folder_name;  // From VersionFolderName().
  std::optional<int64_t> group;
  std::vector<std::string> mount_points;  // What is there stays, even in the place of a key.
};

std::string VersionFolderName(WallTime now, uint64_t random);
// Leaves the current version in place if it holds the same paths and bytes.
Status WriteAtomically(const std::string& folder, const VolumeVersion& version);
bool HasVersion(const std::string& folder);

}  // namespace podloop
