#include "agent/resources/pinning/topology.h"

#include <fmt/core.h>

#include "agent/resources/pinning/id_sets.h"
#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop::pinning {
namespace {

constexpr int64_t kKibibyte = 1024;

IdSet ReadIds(const std::string& path) { return ParseIdList(ReadTrimmed(path)).value_or(IdSet()); }

// What follows `prefix` in the names of a folder's entries, such as the 1 of node1.
IdSet NumberedEntries(const std::string& folder, std::string_view prefix, std::string_view suffix = "") {
  IdSet numbers;
  const auto names = ListFolder(folder);
  if (!names) return numbers;
  for (std::string_view name : *names) {
    if (!name.starts_with(prefix) || !name.ends_with(suffix)) continue;
    name.remove_prefix(prefix.size());
    name.remove_suffix(suffix.size());
    if (const auto number = ParseNumber<int>(name)) numbers.insert(*number);
  }
  return numbers;
}

// Where the node is itself a container, a cpuset may name only what its topmost cgroup has. `what` is cpus or mems.
IdSet WithinTopCgroup(const std::string& sys, std::string_view what, const IdSet& ids) {
  IdSet allowed = ReadIds(fmt::format("{}/fs/cgroup/cpuset.{}.effective", sys, what));
  if (allowed.empty()) allowed = ReadIds(fmt::format("{}/fs/cgroup/cpuset/cpuset.effective_{}", sys, what));
  return allowed.empty() ? ids : Common(ids, allowed);
}

std::optional<int> ReadLastCache(const std::string& cpu_folder) {
  std::optional<int> cache;
  int highest = 0;
  for (const int index : NumberedEntries(cpu_folder + "/cache", "index")) {
    const std::string folder = fmt::format("{}/cache/index{}", cpu_folder, index);
    const int level = ParseNumber<int>(ReadTrimmed(folder + "/level")).value_or(0);
    const IdSet sharers = ReadIds(folder + "/shared_cpu_list");
    if (level <= highest || sharers.empty()) continue;
    highest = level;
    cache = *sharers.begin();
  }
  return cache;
}

CpuPlace ReadCpuPlace(const std::string& folder, int cpu) {
  const IdSet threads = ReadIds(folder + "/topology/thread_siblings_list");
  const int core = threads.empty() ? cpu : *threads.begin();
  // Some machines say -1.
  const int socket = std::max(ParseNumber<int>(ReadTrimmed(folder + "/topology/physical_package_id")).value_or(0), 0);
  return {.core = core, .cache = ReadLastCache(folder).value_or(core), .socket = socket};
}

Bytes ReadNodeMemory(const std::string& folder) {
  ResourceList capacity;
  const std::string info = ReadTrimmed(folder + "/meminfo");
  const auto words = Words(info);
  if (const auto name = std::ranges::find(words, "MemTotal:"); words.end() - name >= 2) {
    capacity["memory"] = Quantity::Of(ParseNumber<int64_t>(name[1]).value_or(0) * kKibibyte);
  }
  for (const int size : NumberedEntries(folder + "/hugepages", "hugepages-", "kB")) {
    const std::string count = ReadTrimmed(fmt::format("{}/hugepages/hugepages-{}kB/nr_hugepages", folder, size));
    capacity["hugepages-" + Quantity::Of(size * kKibibyte, Quantity::Format::kBinary).String()] =
        Quantity::Of(ParseNumber<int64_t>(count).value_or(0) * size * kKibibyte);
  }
  return MemoryOfCapacity(capacity);
}

// The file has a column for each node that exists, whatever its id.
std::map<int, int> ReadDistances(const std::string& folder, const IdSet& nodes) {
  const std::string row = ReadTrimmed(folder + "/distance");
  std::map<int, int> distances;
  auto node = nodes.begin();
  for (const std::string_view word : Words(row)) {
    if (node != nodes.end()) distances[*node++] = ParseNumber<int>(word).value_or(0);
  }
  return distances;
}

}  // namespace

IdSet Topology::AllCpus() const {
  IdSet all;
  for (const auto& [cpu, place] : cpus) all.insert(all.end(), cpu);
  return all;
}

IdSet Topology::NodesWithMemory() const {
  IdSet all;
  for (const auto& [id, node] : nodes) {
    if (!node.memory.empty()) all.insert(all.end(), id);
  }
  return all;
}

std::map<int, IdSet> Topology::CpusBy(int CpuPlace::* level) const {
  std::map<int, IdSet> units;
  for (const auto& [cpu, place] : cpus) units[place.*level].insert(cpu);
  return units;
}

size_t Topology::ThreadsPerCore() const {
  size_t most = 1;
  for (const auto& [core, threads] : CpusBy(&CpuPlace::core)) most = std::max(most, threads.size());
  return most;
}

Bytes MemoryIn(const ResourceList& resources) {
  Bytes bytes;
  for (const auto& [name, amount] : resources) {
    if ((name == "memory" || name.starts_with("hugepages-")) && amount.Value() > 0) bytes[name] = amount.Value();
  }
  return bytes;
}

Bytes MemoryOfCapacity(const ResourceList& capacity) {
  Bytes bytes = MemoryIn(capacity);
  const auto ordinary = bytes.find("memory");
  if (ordinary == bytes.end()) return bytes;
  for (const auto& [kind, amount] : bytes) {
    if (kind != "memory") ordinary->second = std::max<int64_t>(ordinary->second - amount, 0);
  }
  return bytes;
}

Result<Topology> ReadTopology(const std::string& sys, const ResourceList& capacity) {
  Topology topology;
  for (const int cpu : WithinTopCgroup(sys, "cpus", ReadIds(sys + "/devices/system/cpu/online"))) {
    topology.cpus[cpu] = ReadCpuPlace(fmt::format("{}/devices/system/cpu/cpu{}", sys, cpu), cpu);
  }
  if (topology.cpus.empty()) return Error{sys + "/devices/system/cpu/online lists no CPU that containers can use"};
  const IdSet nodes = NumberedEntries(sys + "/devices/system/node", "node");
  if (nodes.empty()) {
    topology.nodes[0] = {MemoryOfCapacity(capacity)};
    return topology;
  }
  for (auto& [cpu, place] : topology.cpus) place.node = *nodes.begin();
  const IdSet usable_memory = WithinTopCgroup(sys, "mems", nodes);
  for (const int id : nodes) {
    const std::string folder = fmt::format("{}/devices/system/node/node{}", sys, id);
    topology.nodes[id] = {usable_memory.contains(id) ? ReadNodeMemory(folder) : Bytes(), ReadDistances(folder, nodes)};
    for (const int cpu : ReadIds(folder + "/cpulist")) {
      if (const auto found = topology.cpus.find(cpu); found != topology.cpus.end()) found->second.node = id;
    }
  }
  return topology;
}

}  // namespace podloop::pinning
