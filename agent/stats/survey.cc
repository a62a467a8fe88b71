#include "agent/stats/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/pod_facts.h"
#include "base/files.h"
#include "base/proc.h"

namespace podloop {
namespace {

class Surveyor {
 public:
  Surveyor(const CgroupTree& tree, Detail detail, const std::string& root)
      : tree_(tree), detail_(detail), root_(root) {}

  Survey Take(std::vector<SurveyedPod> pods) && {
    ReadMachine();
    ReadSystemCgroups();
    for (SurveyedPod& pod : pods) ReadPod(pod);
    survey_.pods = std::move(pods);
    return std::move(survey_);
  }

 private:
  std::string Proc(std::string_view file) const { return ReadTrimmed(fmt::format("{}/proc/{}", root_, file)); }

  std::optional<SurveyedCgroup> Read(std::string cgroup) {
    std::optional<CgroupFigures> figures = cgroup.empty() ? std::nullopt : ReadCgroupFigures(tree_, cgroup, detail_);
    if (!figures) return std::nullopt;
    for (const DiskTraffic& disk : figures->disks) NameDevice(disk.device);
    return SurveyedCgroup{std::move(cgroup), std::move(*figures)};
  }

  void NameDevice(const std::string& numbers) {
    if (survey_.device_names.contains(numbers)) return;
    const std::string about = ReadTrimmed(fmt::format("{}/sys/dev/block/{}/uevent", root_, numbers));
    const std::string_view name = ValueAfter(about, "DEVNAME=");
    survey_.device_names[numbers] = name.empty() ? numbers : fmt::format("/dev/{}", name);
  }

  void ReadMachine() {
    survey_.booted_at = WallTime(Seconds(LeadingNumber(ValueAfter(Proc("stat"), "btime "))));
    const std::string memory = Proc("meminfo");
    const auto bytes = [&](std::string_view key) {
      return static_cast<uint64_t>(LeadingNumber(ValueAfter(memory, key))) * 1024;
    };
    survey_.swap_capacity_bytes = bytes("SwapTotal:");
    survey_.machine = Read("/");
    if (survey_.machine) {
      // The root cgroup has no swap files on v2, and no pressure files on v1.
      CgroupFigures& figures = survey_.machine->figures;
      figures.swap_limit_bytes = survey_.swap_capacity_bytes;
      figures.swap_bytes = survey_.swap_capacity_bytes - std::min(bytes("SwapFree:"), survey_.swap_capacity_bytes);
      figures.cpu_stalls = ParseStalls(Proc("pressure/cpu"));
      figures.memory_stalls = ParseStalls(Proc("pressure/memory"));
      figures.io_stalls = ParseStalls(Proc("pressure/io"));
    }
    if (detail_ == Detail::kUsage) return;
    survey_.network = ParseInterfaces(Proc("self/net/dev"));
    survey_.default_interface = DefaultRouteInterface(Proc("self/net/route"));
  }

  void ReadSystemCgroups() {
    const auto add = [&](const char* name, std::string path) {
      std::optional<SurveyedCgroup> cgroup = Read(std::move(path));
      if (cgroup) survey_.system.push_back({name, std::move(*cgroup)});
      return cgroup.has_value();
    };
    add("kubelet", CgroupOfProcess(tree_, Proc("self/cgroup")));
    if (!add("runtime", "/system.slice/containerd.service")) add("runtime", "/system.slice/crio.service");
    if (!tree_.per_qos()) return;
    add("pods", tree_.Kubepods());
    if (detail_ == Detail::kUsage) return;
    for (const Qos qos : {Qos::kBurstable, Qos::kBestEffort}) add("", tree_.OfQos(qos));
  }

  void ReadPod(SurveyedPod& pod) {
    const std::string parent = tree_.OfRunningPod(pod.pod->uid, QosOf(pod.pod->spec));
    pod.cgroup = Read(parent);
    // Processes to see the pod's network through. CRI-O's sandboxes mostly have none of their own.
    std::vector<int> witnesses;
    const auto count_processes = [&](const std::string& cgroup) {
      const std::vector<int> pids = ContainerProcesses(tree_, cgroup);
      if (!pids.empty()) witnesses.push_back(pids.front());
      return pids.size();
    };
    if (detail_ == Detail::kAll) {
      pod.sandbox_cgroup = FindContainerCgroup(tree_, parent, pod.sandbox_id).value_or("");
      if (!pod.sandbox_cgroup.empty()) count_processes(pod.sandbox_cgroup);
    }
    for (SurveyedContainer& container : pod.containers) {
      container.cgroup = Read(FindContainerCgroup(tree_, parent, container.id).value_or(""));
      if (container.cgroup && detail_ == Detail::kAll) container.processes = count_processes(container.cgroup->path);
    }
    if (pod.pod->spec.host_network) return;
    for (const int pid : witnesses) {
      if (pod.network.empty()) pod.network = ParseInterfaces(Proc(fmt::format("{}/net/dev", pid)));
    }
  }

  const CgroupTree& tree_;
  Detail detail_;
  const std::string& root_;
  Survey survey_;
};

const PodUid& UidOfSurveyed(const SurveyedPod& pod) { return pod.pod->uid; }

}  // namespace

const SurveyedPod* Survey::Find(const PodUid& uid) const {
  const auto found = std::ranges::lower_bound(pods, uid, {}, UidOfSurveyed);
  return found != pods.end() && found->pod->uid == uid ? &*found : nullptr;
}

std::vector<SurveyedPod> PodsToSurvey(const PodDirectory& pods) {
  std::vector<PodUid> uids = pods.Uids();
  std::ranges::sort(uids);
  std::vector<SurveyedPod> surveyed;
  surveyed.reserve(uids.size());
  for (const PodUid& uid : uids) {
    const std::optional<PodView> view = pods.Find(uid);
    if (!view || view->status == nullptr || view->observed == nullptr) continue;
    const auto sandbox = std::ranges::find_if(view->observed->sandboxes, &ObservedSandbox::ready);
    SurveyedPod pod{view->pod, view->status->start_time,
                    sandbox != view->observed->sandboxes.end() ? sandbox->id.value : ""};
    for (const Instance& instance : view->observed->instances) {
      if (instance.state == InstanceState::kRunning)
        pod.containers.push_back({instance.name, instance.id.value, instance.image, instance.started_at});
    }
    if (!pod.sandbox_id.empty() || !pod.containers.empty()) surveyed.push_back(std::move(pod));
  }
  return surveyed;
}

Survey TakeSurvey(const CgroupTree& tree, std::vector<SurveyedPod> pods, Detail detail, const std::string& root) {
  return Surveyor(tree, detail, root).Take(std::move(pods));
}

}  // namespace podloop
