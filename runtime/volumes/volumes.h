#pragma once

// Sets volumes up. Setting up what is already there changes nothing, whoever made it.

#include "runtime/spec/host_facts.h"
#include "runtime/volumes/atomic_writer.h"
#include "runtime/volumes/mounts.h"

namespace podloop {

// One volume's share of a disk job.
struct VolumeWork {
  const Volume* volume = nullptr;  // One of the pod's.
  int64_t tmpfs_bytes = 0;
  BoundVolume claim;
  VolumeVersion version;
  // Why its files cannot be had. That fails the volume only if it has none from before.
  std::optional<Error> stale;
};

// The least of the volume's limit, the pod's memory limit and what the node can allocate; 0 if none is known.
int64_t TmpfsBytes(const Pod& pod, const Volume& volume, const NodeFacts& node);
// With the reason FailedMount.
Error VolumeError(const Pod& pod, const Volume& volume, Error cause);

// These block.
MemoryMount MemoryOf(const Pod& pod, const FilesVolume& files, int64_t size_bytes);
// As the pod's fsGroup and fsGroupChangePolicy ask.
Status ApplyFsGroup(const std::string& folder, const PodSecurity& security);
Status SetUpVolume(const Pod& pod, const VolumeWork& work, const PathSettings& paths);

}  // namespace podloop
