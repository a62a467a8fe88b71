#pragma once

// One reading of the kernel's figures for the node, its pods and their containers. The runtime is not asked.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/stats/network.h"
#include "runtime/cgroups/cgroup_figures.h"

namespace podloop {

struct SurveyedCgroup {
  std::string path;
  CgroupFigures figures;
};

struct SurveyedContainer {
  std::string name;
  std::string id;
  std::string image;
  WallTime started_at;
  // A survey fills in the rest.
  std::optional<SurveyedCgroup> cgroup{};
  size_t processes = 0;
};

struct SurveyedPod {
  PodPtr pod;
  WallTime started_at;
  std::string sandbox_id;                       // Empty unless it is ready.
  std::vector<SurveyedContainer> containers{};  // Those that run.
  // A survey fills in the rest.
  std::optional<SurveyedCgroup> cgroup{};
  std::string sandbox_cgroup{};
  std::vector<InterfaceTraffic> network{};  // Empty for a host-network pod, which has the node's.
};

// A cgroup that is no pod's.
struct SystemCgroup {
  std::string name;  // In /stats/summary: kubelet, runtime or pods. Empty for a QoS class.
  SurveyedCgroup cgroup;
};

struct Survey {
  WallTime at;
  WallTime booted_at;
  std::optional<SurveyedCgroup> machine;
  uint64_t swap_capacity_bytes = 0;
  std::vector<SystemCgroup> system;
  std::vector<SurveyedPod> pods;  // By uid.
  // The rest, and each pod's network and processes, only for Detail::kAll.
  std::vector<InterfaceTraffic> network;
  std::string default_interface;
  std::map<std::string, std::string> device_names;  // Such as /dev/sda for 8:0.

  const SurveyedPod* Find(const PodUid& uid) const;
  const std::vector<InterfaceTraffic>& NetworkOf(const SurveyedPod& pod) const {
    return pod.pod->spec.host_network && !pod.sandbox_id.empty() ? network : pod.network;
  }
};

// Those with a ready sandbox or a running container.
std::vector<SurveyedPod> PodsToSurvey(const PodDirectory& pods);
// It blocks. Tests name a stand-in `root` for /proc and /sys/dev.
Survey TakeSurvey(const CgroupTree& tree, std::vector<SurveyedPod> pods, Detail detail, const std::string& root = "");

}  // namespace podloop
