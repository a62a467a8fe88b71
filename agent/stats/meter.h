#pragma once

// Readings of the node and its pods, for eviction and statistics.

#include <map>
#include <memory>
#include <optional>

#include "agent/stats/pod_disk.h"
#include "agent/stats/survey.h"
#include "api/node.h"
#include "base/loop/async.h"
#include "runtime/cgroups/cgroups.h"
#include "runtime/runtime.h"

namespace podloop {

struct Level {
  int64_t available = 0;
  int64_t capacity = 0;
  int64_t cache = 0;  // Memory that counts as used, and that the kernel can take back.
};
struct FilesystemLevel {
  Level bytes;
  Level inodes;
  int64_t used_bytes = 0;  // Blocks kept for root are neither used nor available.
  uint64_t id = 0;
};
// What could not be read is absent.
struct NodeLevels {
  std::optional<Level> memory;
  std::optional<Level> pods_memory;  // Within the limit that all pods share.
  std::optional<Level> pids;
  std::optional<FilesystemLevel> nodefs;
  std::optional<FilesystemLevel> imagefs;
  std::optional<FilesystemLevel> containerfs;  // Only if the runtime names a folder of its own for writable layers.

  const std::optional<FilesystemLevel>& OfLayers() const { return containerfs ? containerfs : imagefs; }
};

// Some filesystems have no id.
inline bool IsSameFilesystem(const FilesystemLevel& a, const FilesystemLevel& b) {
  return a.id == b.id && a.bytes.capacity == b.bytes.capacity;
}
// The capacity less the huge page pools, which no cgroup counts as used and no ordinary allocation can have.
int64_t OrdinaryMemory(const ResourceList& capacity);

class Meter {
 public:
  virtual ~Meter() = default;
  virtual Task<NodeLevels> Levels() = 0;
  virtual Result<CgroupUsage> NodeUsage() = 0;
  virtual Task<Result<CgroupUsage>> PodUsage(PodPtr pod) = 0;
  // Walks the pods' volumes, which is slow. Each pod has an entry, and what cannot be measured counts as nothing.
  virtual Task<PodDisks> Disks(std::vector<PodPtr> pods) = 0;
  virtual Task<Survey> Surveyed(std::vector<SurveyedPod> pods, Detail detail) = 0;
};

class MachineMeter final : public Meter {
 public:
  MachineMeter(Loop& loop, Runtime& runtime, const CgroupTree& cgroups, const NodeFacts& node, const Settings& settings)
      : loop_(loop), runtime_(runtime), cgroups_(cgroups), node_(node), settings_(settings) {}

  Task<NodeLevels> Levels() override;
  Result<CgroupUsage> NodeUsage() override { return cgroups_.Usage("/"); }
  Task<Result<CgroupUsage>> PodUsage(PodPtr pod) override;
  Task<PodDisks> Disks(std::vector<PodPtr> pods) override;
  Task<Survey> Surveyed(std::vector<SurveyedPod> pods, Detail detail) override;

 private:
  std::optional<Level> MemoryLevel(std::string_view cgroup, int64_t capacity) const;

  Loop& loop_;
  Runtime& runtime_;
  const CgroupTree& cgroups_;
  const NodeFacts& node_;
  const Settings& settings_;
  std::string image_folder_;
  std::string layer_folder_;
  std::weak_ptr<void> measuring_disks_;
  std::shared_ptr<Semaphore> one_survey_ = std::make_shared<Semaphore>(loop_, 1);
};

}  // namespace podloop
