#include "runtime/cgroups/cgroup_control.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <iterator>
#include <set>
#include <thread>

#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"
#include "runtime/cgroups/cgroup_timings.h"
#include "runtime/cgroups/slices.h"

namespace podloop {
namespace {

constexpr std::array kQosClasses = {Qos::kGuaranteed, Qos::kBurstable, Qos::kBestEffort};

constexpr int kKillRounds = 100;
constexpr Duration kKillPause = 10ms;

struct CgroupFile {
  std::string_view controller;
  std::string name;
  std::string value;
};

// systemd has no property for these.
std::vector<CgroupFile> HugePageFiles(const CgroupLimits& limits, bool v2) {
  std::vector<CgroupFile> files;
  files.reserve(limits.huge_pages.size());
  for (const auto& [size, bytes] : limits.huge_pages) {
    files.push_back(
        {"hugetlb", fmt::format("hugetlb.{}.{}", size, v2 ? "max" : "limit_in_bytes"), std::to_string(bytes)});
  }
  return files;
}

std::vector<CgroupFile> FilesOf(const CgroupLimits& limits, bool v2) {
  std::vector<CgroupFile> files = HugePageFiles(limits, v2);
  if (v2) {
    files.push_back({"cpu", "cpu.weight", std::to_string(CpuWeight(limits.cpu_shares))});
    if (limits.cpu_quota > 0)
      files.push_back({"cpu", "cpu.max", fmt::format("{} {}", limits.cpu_quota, limits.cpu_period)});
  } else {
    files.push_back({"cpu", "cpu.shares", std::to_string(limits.cpu_shares)});
    if (limits.cpu_quota > 0) {
      files.push_back({"cpu", "cpu.cfs_period_us", std::to_string(limits.cpu_period)});
      files.push_back({"cpu", "cpu.cfs_quota_us", std::to_string(limits.cpu_quota)});
    }
  }
  if (limits.memory_bytes > 0) {
    files.push_back({"memory", v2 ? "memory.max" : "memory.limit_in_bytes", std::to_string(limits.memory_bytes)});
  }
  if (limits.pids > 0) files.push_back({"pids", "pids.max", std::to_string(limits.pids)});
  return files;
}

Status WriteControlFile(const std::string& path, std::string_view value) {
  const auto file = OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  return file ? WriteAll(file->get(), value, path) : file.error();
}

// On v2 a cgroup has a controller's files only if each ancestor hands the controller down.
Status HandDown(const CgroupTree& tree, const std::string& cgroup, std::string_view controller) {
  for (size_t slash = 0; slash != std::string::npos; slash = cgroup.find('/', slash + 1)) {
    const std::string path = tree.Folder(cgroup.substr(0, slash), controller) + "/cgroup.subtree_control";
    if (auto written = WriteControlFile(path, fmt::format("+{}", controller)); !written) {
      return Error{fmt::format("the {} cgroup controller is not available: {}", controller, written.error().message)};
    }
  }
  return {};
}

Status MakeCgroupFolder(const CgroupTree& tree, const std::string& folder, std::string_view controller) {
  if (mkdir(folder.c_str(), 0755) == 0 || errno == EEXIST) return {};
  // On v1 the hierarchies lie in a tmpfs, where plain folders would pass for cgroups and limit nothing.
  if (!PathExists(tree.Folder("", controller))) {
    return Error{fmt::format("the {} cgroup controller is not mounted", controller)};
  }
  return MakeFolders(folder, 0755);
}

// Deepest first.
std::vector<std::string> CgroupsFrom(const std::string& folder) {
  std::vector<std::string> folders;
  for (const std::string& child : ChildCgroups(folder))
    std::ranges::move(CgroupsFrom(child), std::back_inserter(folders));
  folders.push_back(folder);
  return folders;
}

void AddProcessesFrom(const std::string& folder, std::set<int>& pids) {
  for (const std::string& cgroup : CgroupsFrom(folder)) {
    const std::string listed = ReadTrimmed(cgroup + "/cgroup.procs");
    for (const std::string_view word : Words(listed)) {
      // A process of another pid namespace is listed as 0.
      if (const int pid = ParseNumber<int>(word).value_or(0); pid > 0) pids.insert(pid);
    }
  }
}

Status CheckEmpty(const std::string& folder) {
  for (const std::string& cgroup : CgroupsFrom(folder)) {
    const auto processes = ReadFile(cgroup + "/cgroup.procs");
    if (processes && !processes->empty()) return Error{"processes still run in " + cgroup};
  }
  return {};
}

Status RemoveCgroupFolder(const std::string& folder) {
  if (rmdir(folder.c_str()) == 0 || errno == ENOENT || !PathExists(folder)) return {};
  if (auto empty = CheckEmpty(folder); !empty) return empty;
  for (const std::string& cgroup : CgroupsFrom(folder)) {
    if (rmdir(cgroup.c_str()) != 0 && errno != ENOENT) return SystemError("remove " + cgroup, errno);
  }
  return {};
}

bool KernelPlacesIn(int pid, const std::string& cgroup) {
  const auto places = ReadFile(fmt::format("/proc/{}/cgroup", pid));
  // Each line is "number:controllers:path".
  return places && std::ranges::any_of(Split(*places, '\n'), [&](std::string_view line) {
           const std::string_view path = line.substr(std::min(line.find('/'), line.size()));
           return path == cgroup || path.starts_with(cgroup + "/");
         });
}

bool KillIfIn(int pid, const std::string& cgroup) {
  // Opened before the check: if the pid is reused in between, the signal goes to the process that has ended.
  const UniqueFd pidfd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!pidfd || pid == getpid() || !KernelPlacesIn(pid, cgroup)) return false;
  return syscall(SYS_pidfd_send_signal, pidfd.get(), SIGKILL, nullptr, 0) == 0;
}

// A process may fork before the signal reaches it, so this goes on until a round finds nothing new and nothing dying.
// One that is giving its memory back is still listed, though the kernel no longer places it in the cgroup.
void KillAllIn(const CgroupTree& tree, const std::string& cgroup) {
  std::set<int> before;
  std::set<int> killed;
  for (int round = 0; round < kKillRounds; ++round) {
    // One that the runtime has lost may be in only some of the hierarchies.
    std::set<int> pids;
    for (const std::string& hierarchy : tree.hierarchies()) AddProcessesFrom(hierarchy + cgroup, pids);
    for (const int pid : pids) {
      if (KillIfIn(pid, cgroup)) killed.insert(pid);
    }
    const bool dying = std::ranges::any_of(pids, [&](int pid) { return killed.contains(pid); });
    if (pids.empty() || (!dying && pids == before)) return;
    before = std::move(pids);
    std::this_thread::sleep_for(kKillPause);
  }
}

std::string SliceOf(const std::string& cgroup) { return cgroup.substr(cgroup.rfind('/') + 1); }

Status StopEmptySlice(const CgroupTree& tree, const std::string& cgroup) {
  for (const std::string& hierarchy : tree.hierarchies()) {
    if (!PathExists(hierarchy + cgroup)) continue;
    // Stopping a slice would kill what is in it.
    const Status empty = CheckEmpty(hierarchy + cgroup);
    return empty ? StopSlice(SliceOf(cgroup)) : empty;
  }
  return {};
}

}  // namespace

Status EnsureCgroup(const CgroupTree& tree, const std::string& cgroup, const CgroupLimits& limits) {
  const CgroupStopwatch stopwatch(CgroupExists(tree, cgroup) ? "update" : "create");
  const bool systemd = tree.driver() == CgroupDriver::kSystemd;
  if (systemd) {
    if (auto started = EnsureSlice(SliceOf(cgroup), ToSliceProperties(limits, tree.v2())); !started) return started;
  }
  // On v1 only the hierarchies that carry a limit are touched; the runtime makes the others when it needs them.
  std::string made;
  for (const CgroupFile& file : systemd ? HugePageFiles(limits, tree.v2()) : FilesOf(limits, tree.v2())) {
    const std::string folder = tree.Folder(cgroup, file.controller);
    const std::string path = fmt::format("{}/{}", folder, file.name);
    Status status = std::exchange(made, folder) == folder ? Status() : MakeCgroupFolder(tree, folder, file.controller);
    if (status && tree.v2() && !PathExists(path)) status = HandDown(tree, cgroup, file.controller);
    if (status) status = WriteControlFile(path, file.value);
    if (!status) return status;
  }
  return {};
}

bool CgroupExists(const CgroupTree& tree, const std::string& cgroup) {
  return tree.per_qos() && PathExists(tree.Folder(cgroup, "cpu"));
}

std::set<int> ProcessesIn(const CgroupTree& tree, const std::string& cgroup) {
  std::set<int> pids;
  AddProcessesFrom(tree.Folder(cgroup, "cpu"), pids);
  return pids;
}

void KillLostProcesses(const CgroupTree& tree, const PodUid& uid) {
  if (!tree.per_qos()) return;
  for (const Qos qos : kQosClasses) KillAllIn(tree, tree.OfPod(uid, qos));
  if (const auto former = tree.Former()) KillLostProcesses(*former, uid);
}

Status RemovePodCgroup(const CgroupTree& tree, const PodUid& uid) {
  if (!tree.per_qos()) return {};
  const CgroupStopwatch stopwatch("destroy");
  for (const Qos qos : kQosClasses) {
    const std::string cgroup = tree.OfPod(uid, qos);
    if (tree.driver() == CgroupDriver::kSystemd) {
      if (auto stopped = StopEmptySlice(tree, cgroup); !stopped) return stopped;
    }
    for (const std::string& hierarchy : tree.hierarchies()) {
      if (auto removed = RemoveCgroupFolder(hierarchy + cgroup); !removed) return removed;
    }
  }
  const auto former = tree.Former();
  return former ? RemovePodCgroup(*former, uid) : Status();
}

std::vector<PodUid> PodsWithCgroups(const CgroupTree& tree) {
  std::vector<PodUid> pods;
  if (!tree.per_qos()) return pods;
  if (const auto former = tree.Former()) pods = PodsWithCgroups(*former);
  for (const Qos qos : kQosClasses) {
    for (const std::string& hierarchy : tree.hierarchies()) {
      const auto names = ListFolder(hierarchy + tree.OfQos(qos));
      if (!names) continue;
      for (const std::string& name : *names) {
        if (auto uid = tree.PodOf(name)) pods.push_back(std::move(*uid));
      }
    }
  }
  return pods;
}

}  // namespace podloop
