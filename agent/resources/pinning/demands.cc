#include "agent/resources/pinning/demands.h"

#include "agent/resources/pinning/id_sets.h"

namespace podloop::pinning {
namespace {

template <class Map>
typename Map::mapped_type ValueOrNone(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type() : found->second;
}

// The most that the containers use at one time.
template <class AmountOf>
int64_t PeakOf(const Shares& pod, AmountOf amount_of) {
  int64_t lasting = 0;
  int64_t peak = 0;
  for (const Share& share : pod) {
    const auto amount = static_cast<int64_t>(amount_of(share));
    peak = std::max(peak, lasting + amount);
    if (!share.is_init) lasting += amount;
  }
  return peak;
}

// What the pod has is used before anything else, or it would come to hold more than it was admitted for.
Need UnitNeed(const UnitPool& pool, int64_t amount, const IdSet& own) {
  std::map<IdSet, Supply> by_nodes;
  for (const auto& [unit, nodes] : pool.nodes_of) {
    const bool is_own = own.contains(unit);
    if (nodes.empty()) continue;
    Supply& supply = by_nodes.try_emplace(nodes, Supply{nodes}).first->second;
    ++supply.total;
    if (is_own || (std::ssize(own) < amount && pool.free.contains(unit))) ++supply.free;
    supply.required |= is_own && std::ssize(own) <= amount;
  }
  Need need{amount, {}};
  need.supplies.reserve(by_nodes.size());
  for (auto& [nodes, supply] : by_nodes) need.supplies.push_back(std::move(supply));
  return need;
}

// A group's memory is one store, so what is used of it is a supply below zero for the whole group.
Need MemoryNeed(const std::map<int, Bytes>& memory, const SharesByPod& others, const std::string& kind) {
  Need need;
  for (const auto& [node, bytes] : memory) {
    need.supplies.push_back({{node}, ValueOrNone(bytes, kind), ValueOrNone(bytes, kind)});
  }
  std::map<IdSet, int64_t> used;
  for (const auto& [uid, shares] : others) {
    std::set<IdSet> groups;
    for (const Share& share : shares) groups.insert(share.memory_nodes);
    for (const IdSet& group : groups) {
      used[group] += PeakOf(shares, [&](const Share& share) {
        return share.memory_nodes == group ? ValueOrNone(share.memory, kind) : 0;
      });
    }
  }
  for (const auto& [group, bytes] : used) need.supplies.push_back({group, 0, -bytes});
  return need;
}

}  // namespace

bool RunTogether(const Shares& pod, size_t index, size_t other) { return !pod.at(std::min(index, other)).is_init; }

IdSet ReusableUnits(const UnitPool& pool, const Shares& pod, size_t index) {
  IdSet idle;
  IdSet busy;
  for (size_t other = 0; other < pod.size(); ++other) {
    if (other == index) continue;
    AddAll(RunTogether(pod, index, other) ? busy : idle, ValueOrNone(pool.given, pod[other].container));
  }
  return Without(idle, busy);
}

std::optional<Demand> UnitDemand(const UnitPool& pool, const Shares& pod, std::optional<size_t> index) {
  const auto wanted_by = [&](const Share& share) { return ValueOrNone(pool.wanted, share.container); };
  const int64_t amount = index ? static_cast<int64_t>(wanted_by(pod.at(*index))) : PeakOf(pod, wanted_by);
  if (amount == 0) return std::nullopt;
  IdSet own;
  if (index) {
    own = ValueOrNone(pool.given, pod.at(*index).container);
    if (own.empty()) own = ReusableUnits(pool, pod, *index);
  } else {
    for (const auto& [container, units] : pool.given) AddAll(own, units);
  }
  return Demand{{UnitNeed(pool, amount, own)}};
}

std::optional<Demand> MemoryDemand(const std::map<int, Bytes>& memory, const SharesByPod& others, const Shares& pod,
                                   std::optional<size_t> index) {
  Bytes wanted = index ? pod.at(*index).memory : Bytes();
  for (const Share& share : index ? Shares() : pod) {
    for (const auto& entry : share.memory) {
      wanted[entry.first] = PeakOf(pod, [&](const Share& one) { return ValueOrNone(one.memory, entry.first); });
    }
  }
  if (wanted.empty()) return std::nullopt;

  Demand demand;
  for (const auto& [kind, bytes] : wanted) {
    Need& need = demand.needs.emplace_back(MemoryNeed(memory, others, kind));
    need.amount = bytes;
    for (size_t other = 0; index && other < pod.size(); ++other) {
      if (other == *index || !RunTogether(pod, *index, other)) continue;
      need.supplies.push_back({pod[other].memory_nodes, 0, -ValueOrNone(pod[other].memory, kind)});
    }
  }
  std::set<IdSet> groups;
  for (const Share& share : pod) groups.insert(share.memory_nodes);
  for (const auto& [uid, shares] : others) {
    for (const Share& share : shares) groups.insert(share.memory_nodes);
  }
  groups.erase(IdSet());
  demand.groups.assign(groups.begin(), groups.end());
  return demand;
}

}  // namespace podloop::pinning
