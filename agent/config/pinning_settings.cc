#include <fmt/format.h>

#include <algorithm>

#include "agent/config/field_value.h"
#include "agent/config/groups.h"
#include "agent/resources/id_list.h"
#include "base/text.h"

namespace podloop::config {
namespace {

constexpr int kMostNumaNodes = 64;

bool ReadSwitch(Values& values, std::string_view key, const std::string& option, const std::string& text) {
  const Result<json::value> value = ParseFlag(Type::kBool, text);
  if (value && value->is_bool()) return value->get_bool();
  values.Reject(key, fmt::format("{} must be \"true\" or \"false\", got \"{}\"", option, text), "." + option);
  return false;
}

void ReadCpuOptions(Values& values, bool is_static, PinningSettings& pinning) {
  constexpr std::string_view kKey = "cpuManagerPolicyOptions";
  const std::map<std::string_view, bool*> switches{{"align-by-socket", &pinning.align_by_socket},
                                                   {"distribute-cpus-across-cores", &pinning.distribute_across_cores},
                                                   {"distribute-cpus-across-numa", &pinning.distribute_across_numa},
                                                   {"full-pcpus-only", &pinning.full_cores_only},
                                                   {"prefer-align-cpus-by-uncorecache", &pinning.prefer_one_cache},
                                                   {"strict-cpu-reservation", &pinning.strict_cpu_reservation}};
  const StringMap options = values.Map(kKey);
  if (!is_static) {
    if (!options.empty()) values.Warn(kKey, "has no effect unless cpuManagerPolicy is static");
    return;
  }
  std::vector<std::string_view> names;
  names.reserve(switches.size());
  for (const auto& [name, member] : switches) names.push_back(name);
  for (const auto& [option, text] : options) {
    if (const auto found = switches.find(option); found != switches.end()) {
      *found->second = ReadSwitch(values, kKey, option, text);
    } else {
      values.Reject(kKey, fmt::format("{} is not one of {}", option, fmt::join(names, ", ")), "." + option);
    }
  }
  const auto exclude = [&](std::string_view one, std::string_view other) {
    if (*switches.at(one) && *switches.at(other)) values.Reject(kKey, fmt::format("{} rules out {}", one, other));
  };
  exclude("distribute-cpus-across-cores", "full-pcpus-only");
  exclude("distribute-cpus-across-cores", "distribute-cpus-across-numa");
  exclude("prefer-align-cpus-by-uncorecache", "distribute-cpus-across-cores");
  exclude("prefer-align-cpus-by-uncorecache", "distribute-cpus-across-numa");
  if (pinning.align_by_socket && pinning.topology_policy == TopologyPolicy::kSingleNumaNode) {
    values.Reject(kKey, "align-by-socket rules out the topology policy single-numa-node");
  }
}

void ReadTopologyManager(Values& values, PinningSettings& pinning) {
  constexpr std::string_view kKey = "topologyManagerPolicyOptions";
  const std::string policy =
      values.Choice("topologyManagerPolicy", {"none", "best-effort", "restricted", "single-numa-node"});
  if (policy == "best-effort") pinning.topology_policy = TopologyPolicy::kBestEffort;
  if (policy == "restricted") pinning.topology_policy = TopologyPolicy::kRestricted;
  if (policy == "single-numa-node") pinning.topology_policy = TopologyPolicy::kSingleNumaNode;
  pinning.pod_scope = values.Choice("topologyManagerScope", {"container", "pod"}) == "pod";
  if (pinning.topology_policy == TopologyPolicy::kNone) return;
  for (const auto& [option, text] : values.Map(kKey)) {
    if (option == "prefer-closest-numa-nodes") {
      pinning.prefer_closest_numa = ReadSwitch(values, kKey, option, text);
    } else if (option != "max-allowable-numa-nodes") {
      values.Reject(kKey, option + " is neither prefer-closest-numa-nodes nor max-allowable-numa-nodes", "." + option);
    } else if (const int most = ParseNumber<int>(text).value_or(0); most >= PinningSettings().max_numa_nodes) {
      pinning.max_numa_nodes = most;
    } else {
      values.Reject(kKey, fmt::format("{} must be at least 8, got \"{}\"", option, text), "." + option);
    }
  }
}

// Returns false if an entry is wrong.
bool ReadReservedMemory(Values& values, std::map<int, ResourceList>& reserved) {
  const size_t problems = values.problems().size();
  const json::value listed = values.Get("reservedMemory");
  for (int index = 0; const JsonView entry : JsonView(listed).Items()) {
    const auto reject = [&, within = fmt::format("[{}]", index++)](std::string message) {
      values.Reject("reservedMemory", std::move(message), within);
    };
    const int64_t node = entry["numaNode"].Int(entry["numaNode"] ? -1 : 0);
    if (node < 0 || node >= kMostNumaNodes || entry["limits"].Members().empty()) {
      reject("needs a numaNode from 0 to 63, and limits such as {memory: 1Gi}");
      continue;
    }
    for (const auto& [key, value] : entry["limits"].Members()) {
      const std::string name(key);
      const auto amount = Quantity::Parse(value.is_string() ? JsonView(value).String() : json::serialize(value));
      if (name != "memory" && !name.starts_with("hugepages-")) {
        reject(fmt::format("only memory and hugepages-<size> can be reserved, not {}", name));
      } else if (!amount || amount->Value() <= 0) {
        reject(fmt::format("{} must be a quantity above 0, such as 1Gi", name));
      } else if (!reserved[static_cast<int>(node)].emplace(name, *amount).second) {
        reject(fmt::format("{} is given twice for NUMA node {}", name, node));
      }
    }
  }
  return values.problems().size() == problems;
}

// Otherwise the scheduler would count on memory that no NUMA node can give, or leave some unused.
void CheckReservedMemory(Values& values, const Settings& settings) {
  if (settings.pinning.reserved_memory.empty()) {
    return values.Warn("memoryManagerPolicy", "Static needs reservedMemory; it is taken from the first NUMA node");
  }
  Quantity memory;
  for (const auto& [node, amounts] : settings.pinning.reserved_memory) {
    for (const auto& [name, amount] : amounts) {
      if (name != "memory") return values.Reject("reservedMemory", name + " is not kept from pods, so leave it out");
      memory += amount;
    }
  }
  Quantity kept;
  if (const auto found = settings.node.reserved.find("memory"); found != settings.node.reserved.end()) {
    kept = found->second;
  }
  if (const auto found = settings.eviction.hard.find("memory.available"); found != settings.eviction.hard.end()) {
    // A share of the machine's memory is checked when that is known.
    if (found->second.fraction > 0) return;
    kept += Quantity::Of(found->second.amount);
  }
  if (memory.Value() == kept.Value()) return;
  values.Reject("reservedMemory", fmt::format("adds up to {} bytes, but must equal the memory of kubeReserved, "
                                              "systemReserved and evictionHard, which is {}",
                                              memory.Value(), kept.Value()));
}

void ReadReservedCpus(Values& values, Settings& settings) {
  const std::optional<IdSet> cpus = ParseIdList(values.Text("reservedSystemCPUs"));
  if (!cpus) return values.Reject("reservedSystemCPUs", "must be a list of CPUs such as 0-1,4");
  ResourceList& reserved = settings.node.reserved;
  settings.pinning.reserved_cpus = *cpus;
  if (!cpus->empty()) reserved["cpu"] = Quantity::Of(static_cast<int64_t>(cpus->size()));
  if (settings.node.static_cpu_policy && (!reserved.contains("cpu") || reserved.at("cpu").Value() == 0)) {
    values.Warn("cpuManagerPolicy",
                "static needs reservedSystemCPUs, or cpu in kubeReserved or systemReserved; one CPU is kept back");
  }
}

}  // namespace

void ReadPinningSettings(Values& values, Settings& settings) {
  PinningSettings& pinning = settings.pinning;
  ReadReservedCpus(values, settings);
  ReadTopologyManager(values, pinning);
  ReadCpuOptions(values, settings.node.static_cpu_policy, pinning);
  if (settings.node.static_cpu_policy) pinning.reconcile_period = values.Period("cpuManagerReconcilePeriod");
  const bool sound = ReadReservedMemory(values, pinning.reserved_memory);
  if (sound && settings.node.static_memory_policy) CheckReservedMemory(values, settings);
}

}  // namespace podloop::config
