#include "agent/resources/pinning/stock.h"

#include <fmt/core.h>

#include "agent/resources/pinning/cpu_choice.h"
#include "agent/resources/pinning/id_sets.h"

namespace podloop::pinning {
namespace {

void ReserveCpus(const NodeSettings& settings, Stock& stock) {
  const IdSet all = stock.topology.AllCpus();
  stock.reserved_cpus = Common(stock.options.reserved_cpus, all);
  if (const IdSet absent = Without(stock.options.reserved_cpus, all); !absent.empty()) {
    stock.warnings.push_back(fmt::format("reservedSystemCPUs names {}, but the CPUs that are online are {}",
                                         FormatIdList(absent), FormatIdList(all)));
  }
  if (stock.reserved_cpus.empty()) {
    // With none kept back, the shared containers could be left with nothing to run on.
    const int64_t count = std::max<int64_t>(AmountOf(settings.reserved, "cpu").Value(), 1);
    stock.reserved_cpus = PickCpus(stock.topology, stock.options, all, static_cast<size_t>(count));
  }
  stock.cpus = Without(all, stock.reserved_cpus);
}

void ReserveMemory(const NodeFacts& node, Stock& stock) {
  for (const auto& [id, numa_node] : stock.topology.nodes) stock.memory[id] = numa_node.memory;
  // Returns how much there was to take.
  const auto take = [](Bytes& from, int64_t amount) -> int64_t {
    const auto found = from.find("memory");
    if (found == from.end()) return 0;
    const int64_t taken = std::min(found->second, amount);
    found->second -= taken;
    return taken;
  };
  const int64_t kept = MemoryOfCapacity(node.capacity)["memory"] - AmountOf(node.allocatable, "memory").Value();
  int64_t placed = 0;
  for (const auto& [id, amounts] : stock.options.reserved_memory) {
    const auto found = stock.memory.find(id);
    if (found != stock.memory.end()) placed += take(found->second, AmountOf(amounts, "memory").Value());
  }
  if (placed != kept && !stock.options.reserved_memory.empty()) {
    stock.warnings.push_back(
        fmt::format("reservedMemory keeps {} bytes on this machine's NUMA nodes, and should keep {}", placed, kept));
  }
  for (auto& [id, bytes] : stock.memory) placed += take(bytes, std::max<int64_t>(kept - placed, 0));
}

}  // namespace

Result<Stock> TakeStock(Topology topology, const Settings& settings, const NodeFacts& node) {
  Stock stock{std::move(topology), settings.pinning, settings.node.static_cpu_policy,
              settings.node.static_memory_policy};
  if (stock.aligns() && std::ssize(stock.topology.nodes) > stock.options.max_numa_nodes) {
    return Error{fmt::format("this machine has {} NUMA nodes; raise max-allowable-numa-nodes in "
                             "topologyManagerPolicyOptions, or set topologyManagerPolicy to none",
                             stock.topology.nodes.size()),
                 Code::kInvalid};
  }
  if (stock.pins_cpus) ReserveCpus(settings.node, stock);
  if (stock.pins_memory) ReserveMemory(node, stock);
  return stock;
}

}  // namespace podloop::pinning
