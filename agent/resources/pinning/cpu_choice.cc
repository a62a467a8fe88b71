#include "agent/resources/pinning/cpu_choice.h"

#include <array>
#include <vector>

#include "agent/resources/pinning/id_sets.h"

namespace podloop::pinning {
namespace {

// Takes whole units from the largest down, and breaks into those that are fullest, so that others stay whole.
class CpuPacker {
 public:
  CpuPacker(const Topology& topology, IdSet available, size_t count)
      : topology_(topology), available_(std::move(available)), count_(count) {
    if (topology.CpusBy(&CpuPlace::socket).size() < topology.CpusBy(&CpuPlace::node).size()) std::swap(outer_, inner_);
  }

  IdSet Pack(const PinningSettings& options) {
    TakeWhole(outer_);
    TakeWhole(inner_);
    if (options.prefer_one_cache) {
      TakeWhole(&CpuPlace::cache);
      KeepToOneCache();
    }
    if (!options.distribute_across_cores) TakeWhole(&CpuPlace::core);
    for (const int cpu : InOrder(options.distribute_across_cores)) {
      if (Lack() > 0) taken_.insert(cpu);
    }
    return taken_;
  }

 private:
  using Level = int CpuPlace::*;

  size_t Lack() const { return count_ - taken_.size(); }

  std::map<int, int> FreeBy(Level level) const {
    std::map<int, int> free;
    for (const int cpu : available_) ++free[topology_.cpus.at(cpu).*level];
    return free;
  }

  // With `spread`, a thread of each idle core comes before any core's second.
  std::vector<int> InOrder(bool spread) const {
    const std::map<int, int> outer = FreeBy(outer_);
    const std::map<int, int> inner = FreeBy(inner_);
    std::map<int, int> threads = FreeBy(&CpuPlace::core);
    std::vector<std::array<int, 7>> ranks;
    ranks.reserve(available_.size());
    for (const int cpu : available_) {
      const CpuPlace& place = topology_.cpus.at(cpu);
      const int core_rank = spread ? -(threads[place.core]--) : threads[place.core];
      ranks.push_back(
          {outer.at(place.*outer_), place.*outer_, inner.at(place.*inner_), place.*inner_, core_rank, place.core, cpu});
    }
    std::ranges::sort(ranks);
    std::vector<int> cpus;
    cpus.reserve(ranks.size());
    for (const auto& rank : ranks) cpus.push_back(rank.back());
    return cpus;
  }

  void TakeWhole(Level level) {
    const std::map<int, IdSet> units = topology_.CpusBy(level);
    const std::map<int, int> free = FreeBy(level);
    for (const int cpu : InOrder(/*spread=*/false)) {
      const int id = topology_.cpus.at(cpu).*level;
      const IdSet& unit = units.at(id);
      if (taken_.contains(cpu) || unit.size() > Lack() || free.at(id) < std::ssize(unit)) continue;
      AddAll(taken_, unit);
    }
    available_ = Without(available_, taken_);
  }

  void KeepToOneCache() {
    std::optional<IdSet> tightest;
    for (const auto& [id, cpus] : topology_.CpusBy(&CpuPlace::cache)) {
      IdSet free = Common(cpus, available_);
      if (free.size() >= Lack() && (!tightest || free.size() < tightest->size())) tightest = std::move(free);
    }
    if (tightest) available_ = std::move(*tightest);
  }

  const Topology& topology_;
  IdSet available_;
  size_t count_;
  IdSet taken_;
  Level outer_ = &CpuPlace::node;
  Level inner_ = &CpuPlace::socket;
};

// Even parts from as few NUMA nodes as allow it; nothing if no number of them does.
std::optional<IdSet> SpreadOverNodes(const Topology& topology, const PinningSettings& options, const IdSet& available,
                                     size_t count) {
  const size_t step = options.full_cores_only ? topology.ThreadsPerCore() : 1;
  std::vector<IdSet> nodes;
  for (const auto& [id, cpus] : topology.CpusBy(&CpuPlace::node)) nodes.push_back(Common(cpus, available));
  std::ranges::sort(nodes, [](const IdSet& one, const IdSet& other) {
    return one.size() != other.size() ? one.size() > other.size() : one < other;
  });
  const size_t steps = count / step;
  for (size_t width = 1; width <= nodes.size() && count % step == 0; ++width) {
    const auto part = [&](size_t index) { return (steps / width + (index < steps % width ? 1 : 0)) * step; };
    bool fits = true;
    for (size_t index = 0; index < width; ++index) fits &= nodes[index].size() >= part(index);
    if (!fits) continue;
    IdSet picked;
    for (size_t index = 0; index < width; ++index) {
      picked.merge(CpuPacker(topology, nodes[index], part(index)).Pack(options));
    }
    return picked;
  }
  return std::nullopt;
}

}  // namespace

IdSet PickCpus(const Topology& topology, const PinningSettings& options, const IdSet& available, size_t count) {
  if (count == 0) return {};
  if (available.size() <= count) return available;
  if (options.distribute_across_numa) {
    if (auto spread = SpreadOverNodes(topology, options, available, count)) return std::move(*spread);
  }
  return CpuPacker(topology, available, count).Pack(options);
}

IdSet WholeCores(const Topology& topology, const IdSet& cpus) {
  IdSet whole;
  for (const auto& [core, threads] : topology.CpusBy(&CpuPlace::core)) {
    if (std::ranges::all_of(threads, [&](int cpu) { return cpus.contains(cpu); })) AddAll(whole, threads);
  }
  return whole;
}

}  // namespace podloop::pinning
