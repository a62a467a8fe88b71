#include "runtime/cgroups/cgroup_figures.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"
#include "runtime/cgroups/stat_text.h"

namespace podloop {
namespace {

// v1 spells "no limit" as a number near 2^63.
constexpr uint64_t kNoLimitFrom = uint64_t{1} << 62;

// Holds the folder open, since looking a long path up again for each file would cost more than reading it.
class ControllerFolder {
 public:
  ControllerFolder(const CgroupTree& tree, std::string_view cgroup, std::string_view controller)
      : folder_(open(tree.Folder(cgroup, controller).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {}

  bool exists() const { return static_cast<bool>(folder_); }

  // Empty if it cannot be read.
  std::string Text(const char* name) const {
    const UniqueFd file(exists() ? openat(folder_.get(), name, O_RDONLY | O_CLOEXEC) : -1);
    std::string text;
    std::array<char, 4096> buffer;
    for (ssize_t count = 0; file && (count = read(file.get(), buffer.data(), buffer.size())) > 0;) {
      text.append(buffer.data(), count);
    }
    return text;
  }
  std::optional<uint64_t> Number(const char* name) const { return ParseNumber<uint64_t>(Trim(Text(name))); }
  std::optional<uint64_t> Limit(const char* name) const {
    const std::optional<uint64_t> number = Number(name);
    return number && *number < kNoLimitFrom ? number : std::nullopt;
  }

 private:
  UniqueFd folder_;
};

// From words of "key=value".
template <class Number>
Number AssignedValue(const std::vector<std::string_view>& words, std::string_view key_and_sign) {
  const auto word = std::ranges::find_if(words, [&](std::string_view text) { return text.starts_with(key_and_sign); });
  return word == words.end() ? 0 : ParseNumber<Number>(word->substr(key_and_sign.size())).value_or(0);
}

// Lines of "8:0 rbytes=1 wbytes=2 rios=3 wios=4".
std::vector<DiskTraffic> ParseIoStat(std::string_view text) {
  std::vector<DiskTraffic> disks;
  for (const std::string_view line : Split(text, '\n')) {
    const std::vector<std::string_view> words = Words(line);
    if (words.size() < 2) continue;
    disks.push_back({std::string(words[0]), AssignedValue<uint64_t>(words, "rios="),
                     AssignedValue<uint64_t>(words, "wios="), AssignedValue<uint64_t>(words, "rbytes="),
                     AssignedValue<uint64_t>(words, "wbytes=")});
  }
  return disks;
}

// Lines of "8:0 Read 1".
void AddBlkioCounts(std::string_view text, uint64_t DiskTraffic::* read, uint64_t DiskTraffic::* written,
                    std::vector<DiskTraffic>& disks) {
  for (const std::string_view line : Split(text, '\n')) {
    const std::vector<std::string_view> words = Words(line);
    if (words.size() != 3 || (words[1] != "Read" && words[1] != "Write")) continue;
    auto disk = std::ranges::find(disks, words[0], &DiskTraffic::device);
    if (disk == disks.end()) disk = disks.insert(disk, {std::string(words[0])});
    (*disk).*(words[1] == "Read" ? read : written) = ParseNumber<uint64_t>(words[2]).value_or(0);
  }
}

// The reverse of the kubelet's sum, which maps 2 to 262144 shares onto weights of 1 to 10000.
uint64_t SharesOfWeight(uint64_t weight) { return weight == 0 ? 0 : 2 + (weight - 1) * 262142 / 9999; }

std::optional<CgroupFigures> ReadV2Figures(const CgroupTree& tree, std::string_view cgroup, Detail detail) {
  const ControllerFolder folder(tree, cgroup, "");
  const std::string cpu = folder.Text("cpu.stat");
  const std::string memory = folder.Text("memory.stat");
  if (cpu.empty() && memory.empty()) return std::nullopt;
  CgroupFigures figures{.usage = MemoryUsageOf(/*v2=*/true, memory, folder.Number("memory.current")),
                        .cache_bytes = StatValue(memory, "file"),
                        .mapped_file_bytes = StatValue(memory, "file_mapped"),
                        .swap_bytes = folder.Number("memory.swap.current").value_or(0),
                        .swap_limit_bytes = folder.Limit("memory.swap.max"),
                        .cpu_stalls = ParseStalls(folder.Text("cpu.pressure")),
                        .memory_stalls = ParseStalls(folder.Text("memory.pressure")),
                        .io_stalls = ParseStalls(folder.Text("io.pressure"))};
  figures.usage.cpu_nanoseconds = StatValue(cpu, "usage_usec") * 1000;
  if (detail == Detail::kUsage) return figures;

  figures.user_nanoseconds = StatValue(cpu, "user_usec") * 1000;
  figures.system_nanoseconds = StatValue(cpu, "system_usec") * 1000;
  figures.cpu_periods = StatValue(cpu, "nr_periods");
  figures.throttled_periods = StatValue(cpu, "nr_throttled");
  figures.throttled_nanoseconds = StatValue(cpu, "throttled_usec") * 1000;
  const std::string bandwidth = folder.Text("cpu.max");
  if (const std::vector<std::string_view> words = Words(bandwidth); words.size() == 2) {
    figures.cpu_quota_microseconds = ParseNumber<uint64_t>(words[0]).value_or(0);
    figures.cpu_period_microseconds = ParseNumber<uint64_t>(words[1]).value_or(0);
  }
  figures.cpu_shares = SharesOfWeight(folder.Number("cpu.weight").value_or(0));
  figures.peak_memory_bytes = folder.Number("memory.peak").value_or(0);
  figures.memory_limit_bytes = folder.Limit("memory.max").value_or(0);
  figures.oom_kills = StatValue(folder.Text("memory.events"), "oom_kill");
  figures.usage.processes = folder.Number("pids.current").value_or(0);
  figures.thread_limit = folder.Limit("pids.max").value_or(0);
  figures.disks = ParseIoStat(folder.Text("io.stat"));
  return figures;
}

std::optional<CgroupFigures> ReadV1Figures(const CgroupTree& tree, std::string_view cgroup, Detail detail) {
  const ControllerFolder accounts(tree, cgroup, "cpuacct");
  const ControllerFolder memory(tree, cgroup, "memory");
  const std::optional<uint64_t> cpu_nanoseconds = accounts.Number("cpuacct.usage");
  const std::string stat = memory.Text("memory.stat");
  if (!cpu_nanoseconds && stat.empty()) return std::nullopt;
  CgroupFigures figures{.usage = MemoryUsageOf(/*v2=*/false, stat, memory.Number("memory.usage_in_bytes")),
                        .cache_bytes = StatValue(stat, "total_cache"),
                        .mapped_file_bytes = StatValue(stat, "total_mapped_file"),
                        .swap_bytes = StatValue(stat, "total_swap")};
  figures.usage.cpu_nanoseconds = cpu_nanoseconds.value_or(0);
  const std::optional<uint64_t> limit = memory.Limit("memory.limit_in_bytes");
  // v1 limits the sum of the two.
  if (const std::optional<uint64_t> both = limit ? memory.Limit("memory.memsw.limit_in_bytes") : std::nullopt) {
    figures.swap_limit_bytes = *both - std::min(*limit, *both);
  }
  if (detail == Detail::kUsage) return figures;

  const std::string ticks = accounts.Text("cpuacct.stat");
  const uint64_t tick = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  figures.user_nanoseconds = StatValue(ticks, "user") * tick;
  figures.system_nanoseconds = StatValue(ticks, "system") * tick;
  const ControllerFolder cpu(tree, cgroup, "cpu");
  figures.cpu_quota_microseconds = cpu.Number("cpu.cfs_quota_us").value_or(0);
  figures.cpu_period_microseconds = cpu.Number("cpu.cfs_period_us").value_or(0);
  figures.cpu_shares = cpu.Number("cpu.shares").value_or(0);
  const std::string throttling = figures.cpu_quota_microseconds > 0 ? cpu.Text("cpu.stat") : "";
  figures.cpu_periods = StatValue(throttling, "nr_periods");
  figures.throttled_periods = StatValue(throttling, "nr_throttled");
  figures.throttled_nanoseconds = StatValue(throttling, "throttled_time");
  figures.peak_memory_bytes = memory.Number("memory.max_usage_in_bytes").value_or(0);
  figures.memory_limit_bytes = limit.value_or(0);
  figures.oom_kills = StatValue(memory.Text("memory.oom_control"), "oom_kill");
  const ControllerFolder pids(tree, cgroup, "pids");
  figures.usage.processes = pids.Number("pids.current").value_or(0);
  figures.thread_limit = pids.Limit("pids.max").value_or(0);
  const ControllerFolder blkio(tree, cgroup, "blkio");
  AddBlkioCounts(blkio.Text("blkio.throttle.io_serviced_recursive"), &DiskTraffic::reads, &DiskTraffic::writes,
                 figures.disks);
  AddBlkioCounts(blkio.Text("blkio.throttle.io_service_bytes_recursive"), &DiskTraffic::read_bytes,
                 &DiskTraffic::written_bytes, figures.disks);
  return figures;
}

}  // namespace

std::optional<Stalls> ParseStalls(std::string_view text) {
  if (!text.starts_with("some ")) return std::nullopt;
  const auto share = [&](std::string_view key) {
    const std::vector<std::string_view> words = Words(ValueAfter(text, key));
    return Stalls::Share{AssignedValue<double>(words, "avg10="), AssignedValue<double>(words, "avg60="),
                         AssignedValue<double>(words, "avg300="), AssignedValue<uint64_t>(words, "total=")};
  };
  return Stalls{share("some "), share("full ")};
}

std::optional<CgroupFigures> ReadCgroupFigures(const CgroupTree& tree, std::string_view cgroup, Detail detail) {
  auto figures = tree.v2() ? ReadV2Figures(tree, cgroup, detail) : ReadV1Figures(tree, cgroup, detail);
  // The kernel may list every loop device of the machine.
  if (figures) std::erase_if(figures->disks, [](const DiskTraffic& disk) { return disk.reads + disk.writes == 0; });
  return figures;
}

std::optional<std::string> FindContainerCgroup(const CgroupTree& tree, std::string_view pod_cgroup,
                                               std::string_view id) {
  if (id.empty()) return std::nullopt;
  // containerd and CRI-O under cgroupfs; then the same under systemd.
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"", ""}, {"crio-", ""}, {"cri-containerd-", ".scope"}, {"crio-", ".scope"}};
  using Parents = std::vector<std::string_view>;
  for (const auto parent : pod_cgroup.empty() ? Parents{"/k8s.io", "/crio", "/system.slice"} : Parents{pod_cgroup}) {
    for (const auto& [prefix, suffix] : kSpellings) {
      std::string cgroup = fmt::format("{}/{}{}{}", parent, prefix, id, suffix);
      if (PathExists(tree.Folder(cgroup, "cpuacct"))) return cgroup;
    }
  }
  return std::nullopt;
}

std::vector<int> ContainerProcesses(const CgroupTree& tree, std::string_view cgroup) {
  const ControllerFolder folder(tree, cgroup, "cpuacct");
  std::string text = folder.Text("cgroup.procs");
  // crun, and systemd in a container, move them one level down.
  for (const char* below : {"container/cgroup.procs", "init.scope/cgroup.procs"}) {
    if (text.empty()) text = folder.Text(below);
  }
  std::vector<int> pids;
  for (const std::string_view word : Words(text)) {
    if (const std::optional<int> pid = ParseNumber<int>(word)) pids.push_back(*pid);
  }
  return pids;
}

std::string CgroupOfProcess(const CgroupTree& tree, std::string_view memberships) {
  // Lines of "4:memory:/path", or "0::/path" for v2.
  const std::string_view marker = tree.v2() ? "0::" : ":memory:";
  for (const std::string_view line : Split(memberships, '\n')) {
    const size_t at = tree.v2() ? 0 : line.find(':');
    if (at != std::string_view::npos && line.substr(at).starts_with(marker))
      return std::string(line.substr(at + marker.size()));
  }
  return "";
}

}  // namespace podloop
