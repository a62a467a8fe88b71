#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "agent/plugins/csi/layout.h"
#include "api/pod.h"
#include "base/result.h"

namespace podloop::csi {

// What an earlier agent, podloop or the kubelet, has left.
struct Findings {
  struct FoundTarget {
    NodeVolume volume;
    Target target;
    bool in_use = false;     // It is mounted, and its pod has run on it.
    bool labelled = false;   // Its files can be given SELinux labels.
    bool abandoned = false;  // Its pod has no folder any more.
  };
  std::vector<NodeVolume> staged;  // Possibly.
  std::vector<FoundTarget> targets;
  std::map<Target, bool> unreadable;  // Mounted, with no record to say what it is. True if in use.
  std::optional<Error> unread;        // Why there may be more volumes than these.
};

// The records and folders of CSI volumes. A record is durable when its call returns. Removal takes one entry at a time,
// and fails and keeps the record wherever a mount or any data is left. Each call can be repeated, and blocks.
class Disk {
 public:
  virtual ~Disk() = default;

  virtual Result<Findings> Scan() = 0;

  virtual Status RecordStaging(const NodeVolume& volume) = 0;
  // Fails if a pod has the staged volume mounted.
  virtual Status CheckUnused(const NodeVolume& volume) = 0;
  virtual Status ForgetStaging(const NodeVolume& volume) = 0;

  virtual Status RecordTarget(const NodeVolume& volume, const Target& target) = 0;
  // After the driver has published: holds a block device, or applies `owner`. Returns whether it takes SELinux labels.
  virtual Result<bool> FinishTarget(Mode mode, const Target& target, const std::optional<PodSecurity>& owner) = 0;
  // Before the driver unpublishes.
  virtual Status LetGoOfTarget(Mode mode, const Target& target) = 0;
  virtual Status ForgetTarget(Mode mode, const Target& target) = 0;
};

std::shared_ptr<Disk> RealDisk(Layout layout, std::string node_name);

}  // namespace podloop::csi
