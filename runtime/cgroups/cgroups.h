#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/ids.h"
#include "api/pod_status.h"
#include "api/settings.h"
#include "base/result.h"

namespace podloop {

// A figure that the kernel does not offer reads as 0.
struct CgroupUsage {
  uint64_t cpu_nanoseconds = 0;
  uint64_t memory_bytes = 0;
  uint64_t working_set_bytes = 0;  // Less the inactive file cache.
  uint64_t rss_bytes = 0;
  uint64_t page_faults = 0;
  uint64_t major_page_faults = 0;
  uint64_t processes = 0;
  uint64_t active_file_bytes = 0;  // Part of the working set.
};

// The paths of the folders in a cgroup's folder.
std::vector<std::string> ChildCgroups(const std::string& folder);

// The machine's cgroups: their version, the kubelet's names for them, and readings. A cgroup is named by its path from
// the root of the hierarchy, such as /kubepods/burstable. A copy can be used on any thread.
class CgroupTree {
 public:
  // Tests name a stand-in for /sys/fs/cgroup.
  explicit CgroupTree(const CgroupSettings& settings, std::string mount = "/sys/fs/cgroup");

  bool v2() const { return v2_; }
  bool per_qos() const { return per_qos_; }
  // The configured one, until NodeCgroups has asked the runtime.
  CgroupDriver driver() const { return driver_; }
  bool knows_driver() const { return knows_driver_; }
  void SetDriver(CgroupDriver driver);
  // For a runtime that has restarted, perhaps with another configuration.
  void DoubtDriver() { knows_driver_ = false; }
  // The tree by the other driver's names, if there is one: pods that began under that driver run on in it.
  std::optional<CgroupTree> Former() const;

  // The parent of all pods, which is also that of the Guaranteed ones.
  std::string Kubepods() const { return OfQos(Qos::kGuaranteed); }
  std::string OfQos(Qos qos) const;
  // Empty with cgroupsPerQOS: false.
  std::string OfPod(const PodUid& uid, Qos qos) const;
  // The same, unless the pod still has containers in the former tree. It reads only /sys.
  std::string OfRunningPod(const PodUid& uid, Qos qos) const;
  // The reverse, for the name of a folder in a QoS cgroup.
  std::optional<PodUid> PodOf(std::string_view folder_name) const;
  bool HasChildren(const std::string& cgroup) const;

  // The cgroup's folder. On v2 every controller shares it.
  std::string Folder(std::string_view cgroup, std::string_view controller) const;
  // The top folder of each mounted hierarchy.
  const std::vector<std::string>& hierarchies() const { return hierarchies_; }

  // "/" gives the whole machine. kNotFound if there is no such cgroup. It reads only /sys, so the loop may call it.
  Result<CgroupUsage> Usage(std::string_view cgroup) const;
  // The same with only the memory figures, which is cheaper.
  Result<CgroupUsage> MemoryUsage(std::string_view cgroup) const;

 private:
  static std::vector<std::string> PartsOf(Qos qos);
  CgroupTree WithOtherDriver() const;
  std::string Spell(std::vector<std::string> below_root) const;

  std::string mount_;
  std::string root_;
  bool v2_;
  bool per_qos_;
  CgroupDriver driver_;
  bool knows_driver_ = false;
  bool has_former_ = false;
  std::vector<std::string> hierarchies_;
};

}  // namespace podloop
