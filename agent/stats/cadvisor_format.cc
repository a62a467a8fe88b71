#include "agent/stats/cadvisor_format.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <memory>
#include <set>

#include "base/metrics.h"
#include "base/text.h"

namespace podloop {
namespace {

void AppendLabel(std::string& text, std::string_view name, std::string_view value) {
  text.append(",").append(name).append("=\"");
  for (const char c : ValidUtf8(value)) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  text += '"';
}

// A cgroup or a sandbox. Its labels are spelt once for its forty or so samples, which MetricsWriter would not do.
struct Subject {
  std::string labels;
  const CgroupFigures* figures = nullptr;
  const std::vector<InterfaceTraffic>* network = nullptr;
  WallTime started_at{};
  std::optional<size_t> processes{};
};

std::string LabelsOf(std::string_view cgroup, const Pod* pod = nullptr, const SurveyedContainer& container = {}) {
  std::string text;
  AppendLabel(text, "container", container.name);
  AppendLabel(text, "id", cgroup);
  AppendLabel(text, "image", container.image);
  AppendLabel(text, "name", container.id);
  AppendLabel(text, "namespace", pod != nullptr ? pod->ns : "");
  AppendLabel(text, "pod", pod != nullptr ? pod->name : "");
  return text.substr(1);
}

std::vector<Subject> SubjectsOf(const Survey& survey) {
  std::vector<Subject> subjects;
  if (survey.machine) subjects.push_back({LabelsOf("/"), &survey.machine->figures, &survey.network, survey.booted_at});
  // The agent may share a cgroup with the runtime, or run in the root.
  std::set<std::string_view> seen{"/"};
  for (const auto& [name, cgroup] : survey.system) {
    if (seen.insert(cgroup.path).second) subjects.push_back({LabelsOf(cgroup.path), &cgroup.figures});
  }
  for (const SurveyedPod& pod : survey.pods) {
    const std::string own_path = pod.cgroup ? pod.cgroup->path : "";
    if (pod.cgroup) subjects.push_back({LabelsOf(own_path, &*pod.pod), &pod.cgroup->figures, nullptr, pod.started_at});
    const std::string& sandbox_path = pod.sandbox_cgroup.empty() ? own_path : pod.sandbox_cgroup;
    subjects.push_back({LabelsOf(sandbox_path, &*pod.pod, {.id = pod.sandbox_id}), nullptr, &survey.NetworkOf(pod)});
    for (const SurveyedContainer& container : pod.containers) {
      if (!container.cgroup) continue;
      subjects.push_back({LabelsOf(container.cgroup->path, &*pod.pod, container), &container.cgroup->figures, nullptr,
                          container.started_at, container.processes});
    }
  }
  return subjects;
}

// Writes one subject's samples of one family.
struct Samples {
  template <class Number>
  void Add(Number value, MetricsWriter::Labels more = {}) const {
    text.append(family).append("{").append(subject.labels);
    for (const auto& [name, label] : more) AppendLabel(text, name, label);
    std::array<char, 32> digits{};
    text.append("} ").append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
    text += '\n';
  }
  const CgroupFigures& figures() const { return *subject.figures; }

  std::string_view family;
  const Subject& subject;
  const Survey& survey;
  std::string& text;
};

double SecondsOf(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

template <uint64_t CgroupFigures::* Figure>
void AddFigure(const Samples& out) {
  out.Add(out.figures().*Figure);
}

template <uint64_t CgroupUsage::* Figure>
void AddUsageFigure(const Samples& out) {
  out.Add(out.figures().usage.*Figure);
}

template <uint64_t CgroupFigures::* Nanoseconds>
void AddSeconds(const Samples& out) {
  out.Add(SecondsOf(out.figures().*Nanoseconds));
}

// Dashboards divide by these, so as in cAdvisor they are absent without a quota.
template <void (*Write)(const Samples&)>
void UnderQuota(const Samples& out) {
  if (out.figures().cpu_quota_microseconds > 0) Write(out);
}

template <std::optional<Stalls> CgroupFigures::* Resource, Stalls::Share Stalls::* Share>
void AddStalls(const Samples& out) {
  if (const auto& stalls = out.figures().*Resource) out.Add(SecondsOf(((*stalls).*Share).microseconds * 1000));
}

template <uint64_t DiskTraffic::* Count>
void AddDisks(const Samples& out) {
  for (const DiskTraffic& disk : out.figures().disks) {
    const auto name = out.survey.device_names.find(disk.device);
    out.Add(disk.*Count, {{"device", name != out.survey.device_names.end() ? name->second : disk.device}});
  }
}

using Way = InterfaceTraffic::Direction;
template <Way InterfaceTraffic::* Side, uint64_t Way::* Count>
void AddInterfaces(const Samples& out) {
  for (const InterfaceTraffic& link : *out.subject.network) out.Add((link.*Side).*Count, {{"interface", link.name}});
}

void AddCpuTotal(const Samples& out) { out.Add(SecondsOf(out.figures().usage.cpu_nanoseconds), {{"cpu", "total"}}); }

void AddPageFaults(const Samples& out) {
  for (const std::string_view scope : {"container", "hierarchy"}) {
    out.Add(out.figures().usage.page_faults, {{"failure_type", "pgfault"}, {"scope", scope}});
    out.Add(out.figures().usage.major_page_faults, {{"failure_type", "pgmajfault"}, {"scope", scope}});
  }
}

void AddSwapLimit(const Samples& out) { out.Add(out.figures().swap_limit_bytes.value_or(0)); }

void AddProcesses(const Samples& out) {
  if (out.subject.processes) out.Add(*out.subject.processes);
}

void AddStartTime(const Samples& out) {
  if (out.subject.started_at != WallTime()) out.Add(out.subject.started_at.time_since_epoch() / 1s);
}

void AddSurveyTime(const Samples& out) { out.Add(out.survey.at.time_since_epoch() / 1s); }

struct CadvisorFamily {
  std::string_view name;  // A counter's ends in _total.
  std::string_view help;
  void (*write)(const Samples&);
};

using Figures = CgroupFigures;
using Link = InterfaceTraffic;
constexpr CadvisorFamily kCadvisorFamilies[] = {
    {"container_cpu_usage_seconds_total", "CPU time.", AddCpuTotal},
    {"container_cpu_user_seconds_total", "CPU time in user mode.", AddSeconds<&Figures::user_nanoseconds>},
    {"container_cpu_system_seconds_total", "CPU time in the kernel.", AddSeconds<&Figures::system_nanoseconds>},
    {"container_cpu_cfs_periods_total", "Periods in which it ran.", UnderQuota<AddFigure<&Figures::cpu_periods>>},
    {"container_cpu_cfs_throttled_periods_total", "Periods in which it used up its quota.",
     UnderQuota<AddFigure<&Figures::throttled_periods>>},
    {"container_cpu_cfs_throttled_seconds_total", "Time held back by its quota.",
     UnderQuota<AddSeconds<&Figures::throttled_nanoseconds>>},
    {"container_memory_usage_bytes", "All memory charged to it.", AddUsageFigure<&CgroupUsage::memory_bytes>},
    {"container_memory_working_set_bytes", "Memory less the inactive file cache.",
     AddUsageFigure<&CgroupUsage::working_set_bytes>},
    {"container_memory_rss", "Bytes of anonymous memory.", AddUsageFigure<&CgroupUsage::rss_bytes>},
    {"container_memory_cache", "Bytes of page cache.", AddFigure<&Figures::cache_bytes>},
    {"container_memory_mapped_file", "Bytes of mapped files.", AddFigure<&Figures::mapped_file_bytes>},
    {"container_memory_swap", "Bytes in swap.", AddFigure<&Figures::swap_bytes>},
    {"container_memory_max_usage_bytes", "The most memory it has had.", AddFigure<&Figures::peak_memory_bytes>},
    {"container_memory_failures_total", "Page faults.", AddPageFaults},
    {"container_oom_events_total", "Processes killed for lack of memory.", AddFigure<&Figures::oom_kills>},
    {"container_fs_reads_total", "Reads from a block device.", AddDisks<&DiskTraffic::reads>},
    {"container_fs_writes_total", "Writes to a block device.", AddDisks<&DiskTraffic::writes>},
    {"container_fs_reads_bytes_total", "Bytes read from a block device.", AddDisks<&DiskTraffic::read_bytes>},
    {"container_fs_writes_bytes_total", "Bytes written to a block device.", AddDisks<&DiskTraffic::written_bytes>},
    {"container_network_receive_bytes_total", "Bytes received.", AddInterfaces<&Link::received, &Way::bytes>},
    {"container_network_receive_packets_total", "Packets received.", AddInterfaces<&Link::received, &Way::packets>},
    {"container_network_receive_errors_total", "Errors in receiving.", AddInterfaces<&Link::received, &Way::errors>},
    {"container_network_receive_packets_dropped_total", "Incoming packets dropped.",
     AddInterfaces<&Link::received, &Way::dropped>},
    {"container_network_transmit_bytes_total", "Bytes sent.", AddInterfaces<&Link::sent, &Way::bytes>},
    {"container_network_transmit_packets_total", "Packets sent.", AddInterfaces<&Link::sent, &Way::packets>},
    {"container_network_transmit_errors_total", "Errors in sending.", AddInterfaces<&Link::sent, &Way::errors>},
    {"container_network_transmit_packets_dropped_total", "Outgoing packets dropped.",
     AddInterfaces<&Link::sent, &Way::dropped>},
    {"container_pressure_cpu_waiting_seconds_total", "Time in which some task waited for a CPU.",
     AddStalls<&Figures::cpu_stalls, &Stalls::some>},
    {"container_pressure_cpu_stalled_seconds_total", "Time in which all tasks waited for a CPU.",
     AddStalls<&Figures::cpu_stalls, &Stalls::full>},
    {"container_pressure_memory_waiting_seconds_total", "Time in which some task waited for memory.",
     AddStalls<&Figures::memory_stalls, &Stalls::some>},
    {"container_pressure_memory_stalled_seconds_total", "Time in which all tasks waited for memory.",
     AddStalls<&Figures::memory_stalls, &Stalls::full>},
    {"container_pressure_io_waiting_seconds_total", "Time in which some task waited for I/O.",
     AddStalls<&Figures::io_stalls, &Stalls::some>},
    {"container_pressure_io_stalled_seconds_total", "Time in which all tasks waited for I/O.",
     AddStalls<&Figures::io_stalls, &Stalls::full>},
    {"container_processes", "Its processes.", AddProcesses},
    {"container_threads", "Its threads.", AddUsageFigure<&CgroupUsage::processes>},
    {"container_threads_max", "Its limit on threads, or 0.", AddFigure<&Figures::thread_limit>},
    {"container_spec_cpu_period", "The quota's period in microseconds.", AddFigure<&Figures::cpu_period_microseconds>},
    {"container_spec_cpu_quota", "Microseconds of CPU a period.",
     UnderQuota<AddFigure<&Figures::cpu_quota_microseconds>>},
    {"container_spec_cpu_shares", "Its CPU weight, as shares.", AddFigure<&Figures::cpu_shares>},
    {"container_spec_memory_limit_bytes", "Its memory limit, or 0.", AddFigure<&Figures::memory_limit_bytes>},
    {"container_spec_memory_swap_limit_bytes", "Its swap limit, or 0.", AddSwapLimit},
    {"container_start_time_seconds", "When it started, in Unix time.", AddStartTime},
    {"container_last_seen", "When it was read, in Unix time.", AddSurveyTime},
};

std::string MachineFamilies(const NodeFacts& node, const Survey& survey) {
  MetricsWriter metrics;
  const MetricsWriter::Labels labels = {{"boot_id", node.boot_id}};
  metrics.Gauge("machine_cpu_cores", "Logical CPUs.").Add(AmountOf(node.capacity, "cpu").Value(), labels);
  metrics.Gauge("machine_memory_bytes", "Memory.").Add(AmountOf(node.capacity, "memory").Value(), labels);
  metrics.Gauge("machine_swap_bytes", "Swap space.").Add(survey.swap_capacity_bytes, labels);
  metrics.Gauge("container_scrape_error", "1 if the cgroups could not be read.").Add(survey.machine ? 0 : 1);
  return metrics.Take();
}

}  // namespace

Pieces EncodeCadvisorMetrics(const NodeFacts& node, Survey survey) {
  const auto held = std::make_shared<const Survey>(std::move(survey));
  std::vector<Subject> subjects = SubjectsOf(*held);
  const size_t rows = subjects.size();
  auto append = [held, subjects = std::move(subjects), machine = MachineFamilies(node, *held)](size_t index, size_t row,
                                                                                               std::string& text) {
    const CadvisorFamily& family = kCadvisorFamilies[index];
    if (row == 0) {
      if (index == 0) text += machine;
      text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family.name, family.help,
                          family.name.ends_with("_total") ? "counter" : "gauge");
    }
    if (row >= subjects.size()) return;
    const Subject& subject = subjects[row];
    if (family.name.starts_with("container_network_") ? subject.network != nullptr : subject.figures != nullptr)
      family.write({family.name, subject, *held, text});
  };
  return ByFamily(std::size(kCadvisorFamilies), rows, std::move(append));
}

}  // namespace podloop
