#include "agent/resources/pinning/pod_plan.h"

#include <fmt/format.h>

#include <functional>

#include "agent/resources/pinning/cpu_choice.h"
#include "agent/resources/pinning/demands.h"
#include "agent/resources/pinning/id_sets.h"
#include "api/pod_facts.h"
#include "api/reason.h"

namespace podloop::pinning {
namespace {

bool LacksUnits(const UnitPool& pool) { return pool.given.size() < pool.wanted.size(); }

IdSet UnitsOn(const UnitPool& pool, const IdSet& nodes) {
  IdSet units;
  for (const auto& [unit, its_nodes] : pool.nodes_of) {
    if (Overlap(its_nodes, nodes)) units.insert(units.end(), unit);
  }
  return units;
}

IdSet PickLowest(const IdSet& from, size_t count) {
  return {from.begin(), std::next(from.begin(), static_cast<ptrdiff_t>(std::min(count, from.size())))};
}

class PodPlanner {
 public:
  PodPlanner(const Stock& stock, SharesByPod held, const Pod& pod, Occasion occasion, std::vector<UnitPool> devices)
      : stock_(stock),
        others_(std::move(held)),
        runs_(occasion == Occasion::kLiveSandbox),
        devices_(std::move(devices)) {
    const Shares own = std::move(others_[pod.uid]);
    others_.erase(pod.uid);
    for (const Container& container : pod.spec.containers) {
      shares_.push_back({.container = container.name,
                         .is_init = container.role == ContainerRole::kInit,
                         .memory = MemoryWantedBy(stock, pod, container)});
      if (const size_t count = CpusWantedBy(stock, pod, container)) cpus_.wanted[container.name] = count;
    }
    Keep(own);
    // Nothing runs, so the pod is placed as a whole and not around what is left.
    if (!runs_ && !IsComplete()) {
      cpus_.given.clear();
      for (Share& share : shares_) share.memory_nodes.clear();
    }
    ListCpus();
  }

  Result<PodPlan> Plan() {
    if (!IsComplete()) {
      if (const Status placed = PlaceAll(); !placed) return placed.error();
    }
    for (Share& share : shares_) share.cpus = cpus_.given[share.container];
    std::erase_if(shares_, std::mem_fn(&Share::empty));
    return PodPlan{std::move(shares_), std::move(allowed_)};
  }

 private:
  // A container that runs keeps even a CPU that has been reserved since.
  void Keep(const Shares& own) {
    const IdSet usable = runs_ ? stock_.topology.AllCpus() : stock_.cpus;
    const IdSet nodes = stock_.topology.NodesWithMemory();
    for (Share& share : shares_) {
      const Share* had = FindShare(own, share.container);
      if (had == nullptr) continue;
      const auto wanted = cpus_.wanted.find(share.container);
      if (wanted != cpus_.wanted.end() && wanted->second == had->cpus.size() &&
          std::ranges::includes(usable, had->cpus)) {
        cpus_.given[share.container] = had->cpus;
      }
      // The kubelet's record of an init container leaves out what later containers reuse.
      const bool same_size = runs_ || share.memory == had->memory;
      if (!share.memory.empty() && same_size && std::ranges::includes(nodes, had->memory_nodes)) {
        share.memory_nodes = had->memory_nodes;
      }
    }
  }

  void ListCpus() {
    for (const auto& [cpu, place] : stock_.topology.cpus) cpus_.nodes_of[cpu] = {place.node};
    IdSet taken;
    for (const auto& [uid, shares] : others_) taken.merge(CpusOf(shares));
    for (const auto& [container, cpus] : cpus_.given) AddAll(taken, cpus);
    cpus_.free = Without(stock_.cpus, taken);
    if (NeedsWholeCores()) cpus_.free = WholeCores(stock_.topology, cpus_.free);
  }

  bool NeedsWholeCores() const { return stock_.options.full_cores_only && !runs_; }
  static bool LacksMemory(const Share& share) { return !share.memory.empty() && share.memory_nodes.empty(); }
  bool IsComplete() const {
    return !LacksUnits(cpus_) && std::ranges::none_of(shares_, LacksMemory) &&
           std::ranges::none_of(devices_, LacksUnits);
  }

  Status CheckWholeCores() const {
    const size_t threads = NeedsWholeCores() ? stock_.topology.ThreadsPerCore() : 1;
    for (const auto& [container, count] : cpus_.wanted) {
      if (count % threads == 0) continue;
      return Error{fmt::format("container {} asks for {} CPUs, but full-pcpus-only gives whole cores of {} threads",
                               container, count, threads),
                   Code::kInvalid, Reason::kSmtAlignmentError};
    }
    return {};
  }

  Status PlaceAll() {
    if (Status whole = CheckWholeCores(); !whole) return whole;
    Result<IdSet> nodes = stock_.options.pod_scope ? Align(std::nullopt) : IdSet();
    for (size_t index = 0; index < shares_.size(); ++index) {
      if (!stock_.options.pod_scope) nodes = Align(index);
      if (!nodes) return nodes.error();
      if (Status placed = PlaceCpus(index, *nodes); !placed) return placed;
      if (Status placed = PlaceMemory(index, *nodes); !placed) return placed;
      for (UnitPool& pool : devices_) PlaceDevices(pool, index, *nodes);
    }
    return {};
  }

  // The nodes for one container or, without an index, for the pod. None: anywhere.
  Result<IdSet> Align(std::optional<size_t> index) const {
    if (!stock_.aligns()) return IdSet();
    std::vector<Demand> demands;
    std::vector<std::string_view> names;
    const auto add = [&](std::string_view name, std::optional<Demand> demand) {
      if (!demand) return;
      demand->by_socket = name == cpus_.resource && stock_.options.align_by_socket;
      demands.push_back(std::move(*demand));
      names.push_back(name);
    };
    add(cpus_.resource, UnitDemand(cpus_, shares_, index));
    add("memory", MemoryDemand(stock_.memory, others_, shares_, index));
    for (const UnitPool& pool : devices_) add(pool.resource, UnitDemand(pool, shares_, index));
    if (demands.empty()) return IdSet();

    const std::optional<NodeChoice> choice = ChooseNodes(stock_.topology, demands, stock_.options.prefer_closest_numa);
    const TopologyPolicy policy = stock_.options.topology_policy;
    if (runs_ || policy == TopologyPolicy::kBestEffort) return choice ? choice->nodes : IdSet();
    const bool single = policy == TopologyPolicy::kSingleNumaNode;
    if (choice && choice->preferred && (!single || choice->nodes.size() == 1)) return choice->nodes;
    return Error{fmt::format("Resources cannot be allocated with Topology locality: the {} of {} {}",
                             fmt::join(names, ", "), index ? "container " + shares_[*index].container : "the pod",
                             single ? "are not free on one NUMA node"
                                    : "are not free on one set of NUMA nodes that is as small as each could have"),
                 Code::kFailed, Reason::kTopologyAffinityError};
  }

  // Takes the pod's idle units before free ones, and those on `nodes` before the rest. False if there are too few.
  template <class Pick>
  bool Give(UnitPool& pool, size_t index, const IdSet& nodes, Pick pick) const {
    const std::string& container = shares_[index].container;
    const size_t count = pool.wanted.at(container);
    const IdSet near = UnitsOn(pool, nodes);
    const IdSet reusable = ReusableUnits(pool, shares_, index);
    IdSet picked;
    for (const IdSet& from : {Common(reusable, near), Common(pool.free, near), reusable, pool.free}) {
      picked.merge(pick(Without(from, picked), count - picked.size()));
    }
    if (picked.size() < count) return false;
    pool.free = Without(pool.free, picked);
    pool.given[container] = std::move(picked);
    return true;
  }

  bool Lacks(const UnitPool& pool, size_t index) const {
    return pool.wanted.contains(shares_[index].container) && !pool.given.contains(shares_[index].container);
  }

  Status PlaceCpus(size_t index, const IdSet& nodes) {
    const auto pick = [&](const IdSet& from, size_t count) {
      return PickCpus(stock_.topology, stock_.options, from, count);
    };
    if (!Lacks(cpus_, index) || Give(cpus_, index, nodes, pick)) return {};
    const std::string& container = shares_[index].container;
    return Error{
        fmt::format("container {} needs {} CPUs of its own, and {} are free{}", container, cpus_.wanted.at(container),
                    cpus_.free.size() + ReusableUnits(cpus_, shares_, index).size(),
                    NeedsWholeCores() ? " in whole cores" : ""),
        Code::kFailed, NeedsWholeCores() ? Reason::kSmtAlignmentError : Reason::kUnexpectedAdmissionError};
  }

  Status PlaceMemory(size_t index, const IdSet& nodes) {
    Share& share = shares_[index];
    const std::optional<Demand> demand = MemoryDemand(stock_.memory, others_, shares_, index);
    if (!demand || !LacksMemory(share)) return {};
    // The kernel refuses a node that has only CPUs.
    const IdSet usable = Common(nodes, stock_.topology.NodesWithMemory());
    if (!usable.empty() && Meets(usable, *demand)) {
      share.memory_nodes = usable;
    } else if (const auto choice = ChooseNodes(stock_.topology, {*demand}, stock_.options.prefer_closest_numa)) {
      share.memory_nodes = choice->nodes;
    } else {
      return Error{
          fmt::format("no NUMA node or group of them has room for the memory of container {}", share.container),
          Code::kFailed, Reason::kUnexpectedAdmissionError};
    }
    return {};
  }

  // The plugin has a say, so the choice is only narrowed: to the nodes, less what the pod's other containers count on.
  void PlaceDevices(UnitPool& pool, size_t index, const IdSet& nodes) {
    if (!Lacks(pool, index) || !Give(pool, index, nodes, PickLowest) || nodes.empty()) return;
    const IdSet& picked = pool.given.at(shares_[index].container);
    for (size_t earlier = 0; earlier < index; ++earlier) {
      const auto found = allowed_.find({shares_[earlier].container, pool.resource});
      if (found == allowed_.end() || !RunTogether(shares_, earlier, index)) continue;
      for (const int unit : picked) found->second.erase(pool.device_ids.at(unit));
    }
    IdSet units = UnitsOn(pool, nodes);
    AddAll(units, picked);
    std::set<std::string>& ids = allowed_[{shares_[index].container, pool.resource}];
    for (const int unit : units) ids.insert(pool.device_ids.at(unit));
  }

  const Stock& stock_;
  SharesByPod others_;
  bool runs_;
  Shares shares_;  // Its CPUs are in `cpus_` until the end.
  UnitPool cpus_{"cpu", {}, {}};
  std::vector<UnitPool> devices_;
  AllowedDevices allowed_;
};

}  // namespace

size_t CpusWantedBy(const Stock& stock, const Pod& pod, const Container& container) {
  return stock.pins_cpus ? static_cast<size_t>(ExclusiveCpusOf(pod.spec, container)) : 0;
}

Bytes MemoryWantedBy(const Stock& stock, const Pod& pod, const Container& container) {
  const bool pinned = stock.pins_memory && pod.spec.resources == Resources() && QosOf(pod.spec) == Qos::kGuaranteed;
  return pinned ? MemoryIn(container.resources.requests) : Bytes();
}

Result<PodPlan> PlanPod(const Stock& stock, const SharesByPod& held, const Pod& pod, Occasion occasion,
                        std::vector<UnitPool> devices) {
  return PodPlanner(stock, held, pod, occasion, std::move(devices)).Plan();
}

IdSet SharedCpus(const Stock& stock, const SharesByPod& held) {
  IdSet taken;
  for (const auto& [uid, shares] : held) taken.merge(CpusOf(shares));
  // An empty cpuset would mean every CPU, so the reserved ones are the last resort.
  const IdSet all = stock.topology.AllCpus();
  for (const IdSet* cpus : {stock.options.strict_cpu_reservation ? &stock.cpus : &all, &all}) {
    if (IdSet shared = Without(*cpus, taken); !shared.empty()) return shared;
  }
  return stock.reserved_cpus;
}

}  // namespace podloop::pinning
