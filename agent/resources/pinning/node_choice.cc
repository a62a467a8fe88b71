#include "agent/resources/pinning/node_choice.h"

#include <tuple>

#include "agent/resources/pinning/id_sets.h"

namespace podloop::pinning {
namespace {

// Up to 12 nodes, that is every set.
constexpr size_t kMostSetsOfOneSize = 1000;

bool Covers(const IdSet& nodes, const Demand& demand, int64_t Supply::* side) {
  return std::ranges::all_of(demand.needs, [&](const Need& need) {
    int64_t sum = 0;
    for (const Supply& supply : need.supplies) sum += Overlap(supply.nodes, nodes) ? supply.*side : 0;
    return sum >= need.amount;
  });
}

int Distance(const Topology& topology, int from, int to) {
  const std::map<int, int>& distances = topology.nodes.at(from).distances;
  const auto found = distances.find(to);
  return found == distances.end() ? 0 : found->second;
}

// The sets of each size that are worth trying.
class Candidates {
 public:
  Candidates(const Topology& topology, const std::vector<Demand>& demands) {
    for (const auto& [id, node] : topology.nodes) all_.push_back(id);
    for (const int first : all_) AddOrder([&](int id) { return std::pair(Distance(topology, first, id), id < first); });
    for (const Demand& demand : demands) {
      groups_.insert(demand.groups.begin(), demand.groups.end());
      for (const Need& need : demand.needs) {
        AddOrderByWealth(need, &Supply::total);
        AddOrderByWealth(need, &Supply::free);
      }
    }
  }

  std::vector<IdSet> OfSize(size_t size) const {
    std::vector<IdSet> sets;
    if (AreFew(size)) {
      std::vector<char> chosen(all_.size());
      std::fill_n(chosen.begin(), size, 1);
      do {
        IdSet& set = sets.emplace_back();
        for (size_t index = 0; index < all_.size(); ++index) {
          if (chosen[index] != 0) set.insert(set.end(), all_[index]);
        }
      } while (std::ranges::prev_permutation(chosen).found);
      return sets;
    }
    sets.reserve(orders_.size());
    for (const std::vector<int>& order : orders_) {
      sets.emplace_back(order.begin(), order.begin() + static_cast<ptrdiff_t>(size));
    }
    std::ranges::copy_if(groups_, std::back_inserter(sets), [&](const IdSet& group) { return group.size() == size; });
    return sets;
  }

 private:
  bool AreFew(size_t size) const {
    size_t count = 1;
    for (size_t step = 0; step < std::min(size, all_.size() - size) && count <= kMostSetsOfOneSize; ++step) {
      count = count * (all_.size() - step) / (step + 1);
    }
    return count <= kMostSetsOfOneSize;
  }

  template <class Rank>
  void AddOrder(Rank rank) {
    std::ranges::sort(orders_.emplace_back(all_), {}, [&](int id) { return std::pair(rank(id), id); });
  }

  void AddOrderByWealth(const Need& need, int64_t Supply::* side) {
    std::map<int, int64_t> wealth;
    IdSet required;
    for (const Supply& supply : need.supplies) {
      for (const int id : supply.nodes) wealth[id] += supply.*side;
      if (supply.required && side == &Supply::free) AddAll(required, supply.nodes);
    }
    AddOrder([&](int id) { return std::pair(!required.contains(id), -wealth[id]); });
  }

  std::vector<int> all_;
  std::vector<std::vector<int>> orders_;  // Each beginning of one is a likely set.
  std::set<IdSet> groups_;
};

// The fewest nodes that could ever meet the demand; nothing if all of them could not.
std::optional<size_t> LeastWidth(const Topology& topology, const Candidates& candidates, const Demand& demand) {
  const auto would_do = [&](const IdSet& nodes) { return Covers(nodes, demand, &Supply::total); };
  for (size_t width = 1; width <= topology.nodes.size(); ++width) {
    if (std::ranges::any_of(candidates.OfSize(width), would_do)) return width;
  }
  return std::nullopt;
}

bool SpansFewestSockets(const Topology& topology, const IdSet& nodes, size_t least_width) {
  IdSet spanned;
  IdSet sockets;
  IdSet nodes_with_cpus;
  for (const auto& [cpu, place] : topology.cpus) {
    sockets.insert(place.socket);
    nodes_with_cpus.insert(place.node);
    if (nodes.contains(place.node)) spanned.insert(place.socket);
  }
  const size_t nodes_per_socket = std::max<size_t>(nodes_with_cpus.size() / std::max<size_t>(sockets.size(), 1), 1);
  return spanned.size() == (least_width + nodes_per_socket - 1) / nodes_per_socket;
}

int SumOfDistances(const Topology& topology, const IdSet& nodes) {
  int sum = 0;
  for (const int from : nodes) {
    for (const int to : nodes) sum += Distance(topology, from, to);
  }
  return sum;
}

}  // namespace

bool Meets(const IdSet& nodes, const Demand& demand) {
  const auto splits = [&](const IdSet& group) { return Overlap(group, nodes) && group != nodes; };
  const auto is_missed = [&](const Supply& supply) { return supply.required && !Overlap(supply.nodes, nodes); };
  return Covers(nodes, demand, &Supply::free) && std::ranges::none_of(demand.groups, splits) &&
         std::ranges::none_of(demand.needs,
                              [&](const Need& need) { return std::ranges::any_of(need.supplies, is_missed); });
}

std::optional<NodeChoice> ChooseNodes(const Topology& topology, const std::vector<Demand>& demands, bool closest) {
  const Candidates candidates(topology, demands);
  std::vector<size_t> least_widths;
  least_widths.reserve(demands.size());
  size_t first_width = 1;
  for (const Demand& demand : demands) {
    const std::optional<size_t> width = LeastWidth(topology, candidates, demand);
    if (!width) return std::nullopt;
    least_widths.push_back(*width);
    first_width = std::max(first_width, *width);
  }
  const auto is_preferred = [&](const IdSet& nodes) {
    return std::ranges::equal(demands, least_widths, [&](const Demand& demand, size_t least) {
      return nodes.size() == least || (demand.by_socket && SpansFewestSockets(topology, nodes, least));
    });
  };
  const bool wider_may_be_preferred = std::ranges::all_of(demands, &Demand::by_socket);

  std::optional<NodeChoice> best;
  std::tuple<bool, size_t, int, std::vector<int>> best_rank;
  for (size_t width = first_width; width <= topology.nodes.size(); ++width) {
    for (const IdSet& nodes : candidates.OfSize(width)) {
      if (!std::ranges::all_of(demands, [&](const Demand& demand) { return Meets(nodes, demand); })) continue;
      const bool preferred = is_preferred(nodes);
      // The kubelet compares sets as binary numbers, so the highest node counts first.
      auto rank = std::tuple(!preferred, width, closest ? SumOfDistances(topology, nodes) : 0,
                             std::vector<int>(nodes.rbegin(), nodes.rend()));
      if (best && rank >= best_rank) continue;
      best = NodeChoice{nodes, preferred};
      best_rank = std::move(rank);
    }
    if (best && (best->preferred || !wider_may_be_preferred)) break;
  }
  return best;
}

}  // namespace podloop::pinning
