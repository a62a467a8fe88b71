#pragma once

// What a pod has written. Measuring blocks, and what cannot be measured counts as nothing.

#include <map>
#include <set>

#include "api/pod.h"
#include "api/settings.h"
#include "runtime/volumes/tree.h"
#include "runtime/volumes/volume_usage.h"

namespace podloop {

struct PodDisk {
  // By name.
  std::map<std::string, TreeUsage> volumes;  // emptyDirs only.
  std::map<std::string, TreeUsage> layers;   // Deleted files have the empty name.
  std::map<std::string, TreeUsage> logs;
  TreeUsage total;                  // Without the volumes that are in memory.
  bool lacks_layers = false;        // The runtime did not answer.
  std::vector<VolumeUsage> driven;  // Volumes that drivers measure. They are no part of the total.
  // ConfigMaps, Secrets and their like, which the agent writes. No part of the total either, and without a time.
  std::vector<VolumeUsage> written;
  std::map<ContainerId, TreeUsage> layer_of_instance;

  // To one of the parts above, and to the total.
  void Add(TreeUsage& part, const TreeUsage& more);
};
using PodDisks = std::map<PodUid, PodDisk>;

// Its emptyDirs, its logs, its hosts file and its termination messages.
PodDisk MeasureFolders(const PathSettings& paths, const Pod& pod);
// A file that is deleted while it is open keeps its blocks, and no walk finds it.
void AddDeletedFiles(PodDisk& disk, const Pod& pod, const std::set<int>& pids);

}  // namespace podloop
