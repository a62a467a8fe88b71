#pragma once

// What a configMap, secret, downwardAPI or projected volume should hold.

#include "api/node.h"
#include "runtime/spec/resolved.h"

namespace podloop {

struct ProjectedFile {
  std::string bytes;
  int mode = 0644;
  std::optional<int64_t> owner;
  bool operator==(const ProjectedFile&) const = default;
};
using ProjectedFiles = std::map<std::string, ProjectedFile>;  // By clean relative path.

// Asks for the objects, tokens and certificates that the volume names.
Task<Result<Resolved>> ResolveSources(PodPtr pod, References& references, std::string volume_name,
                                      const FilesVolume& volume);
// Pure.
Result<ProjectedFiles> Project(const Pod& pod, const FilesVolume& volume, const Resolved& resolved,
                               const NodeFacts& node);
// The places inside the volume on which containers get other mounts.
std::vector<std::string> NestedMountPoints(const Pod& pod, std::string_view volume);
// Whether the file or folder at `path` could come from a source that is optional.
bool IsOptional(const FilesVolume& volume, const std::string& path);
// Without "." and ".." elements, and with no slash at either end.
std::string CleanRelativePath(const std::string& path);

}  // namespace podloop
