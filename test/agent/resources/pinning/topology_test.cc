#include <filesystem>

#include "agent/resources/pinning/cpu_choice.h"
#include "agent/resources/pinning/node_choice.h"
#include "test/agent/resources/pinning/machines.h"

namespace podloop::pinning {
namespace {

TEST_CASE("lists of ids read and write as the kernel's") {
  CHECK(FormatIdList(Ids("4, 0-2,1,7-8")) == "0-2,4,7-8");
  CHECK(Ids("\n").empty());
  for (const char* wrong : {"3-1", "a", "1,,2", "-1", "0-8192", "1-2-3"}) CHECK_FALSE(ParseIdList(wrong));
}

TEST_CASE("sockets, cores, caches, nodes and memory are read from sysfs") {
  const Topology topology = TopologyOf({.sockets = 2, .nodes = 4, .cores = 8, .threads = 2});
  CHECK(topology.ThreadsPerCore() == 2);
  CHECK(topology.CpusBy(&CpuPlace::core).at(3) == Ids("3,11"));
  CHECK(topology.CpusBy(&CpuPlace::node).at(1) == Ids("2-3,10-11"));
  CHECK(topology.CpusBy(&CpuPlace::socket).at(1) == Ids("4-7,12-15"));
  CHECK(topology.CpusBy(&CpuPlace::cache).at(4) == Ids("4-7,12-15"));
  CHECK(topology.nodes.at(3).memory == Bytes{{"hugepages-2Mi", kGi}, {"memory", 8 * kGi}});
  CHECK(topology.nodes.at(1).distances == std::map<int, int>{{0, 32}, {1, 10}, {2, 32}, {3, 12}});
}

TEST_CASE("sysfs may lack NUMA nodes and details, and CPUs may be out of reach") {
  const TempFolder sys;
  CHECK_FALSE(ReadTopology(sys.path(), {}));
  WriteSysfs(sys, kTwoSockets);
  sys.Write("fs/cgroup/cpuset/cpuset.effective_mems", "1\n");
  CHECK(ReadTopology(sys.path(), {})->NodesWithMemory() == Ids("1"));
  sys.Write("devices/system/cpu/online", "0-2,4-15\n");
  sys.Write("fs/cgroup/cpuset.cpus.effective", "0-11\n");
  std::filesystem::remove_all(sys / "devices/system/node");
  std::filesystem::remove_all(sys / "devices/system/cpu/cpu9");
  const auto topology =
      ReadTopology(sys.path(), {{"memory", Quantity::Of(3 * kGi)}, {"hugepages-1Gi", Quantity::Of(kGi)}});
  REQUIRE(topology);
  CHECK(topology->CpusBy(&CpuPlace::node) == std::map<int, IdSet>{{0, Ids("0-2,4-11")}});
  CHECK(topology->cpus.at(9).core == 9);
  CHECK(topology->nodes.at(0).memory == Bytes{{"hugepages-1Gi", kGi}, {"memory", 2 * kGi}});
}

TEST_CASE("CPUs are picked in whole units, and from the units that are broken into already") {
  struct Row {
    const char* why;
    Shape shape;
    PinningSettings options;
    const char* available;
    size_t count;
    const char* want;
  };
  const Shape caches{.cores = 12, .caches = 3};
  const Row row = GENERATE_COPY(values<Row>({
      {"the lowest", kTwoSockets, {}, "0-15", 1, "0"},
      {"a whole core", kTwoSockets, {}, "1-15", 2, "1,9"},
      {"the sibling of a used thread", kTwoSockets, {}, "1-15", 1, "8"},
      {"a core and that sibling", kTwoSockets, {}, "1-15", 3, "1,8-9"},
      {"a whole socket", kTwoSockets, {}, "1-15", 8, "4-7,12-15"},
      {"the fuller socket", kTwoSockets, {}, "0-3,5-11,13-15", 2, "5,13"},
      {"a whole socket before whole nodes", kFourNodes, {}, "1-15", 8, "8-15"},
      {"a whole node", kFourNodes, {}, "1-15", 5, "1,4-7"},
      {"too few", kFourNodes, {}, "2-3", 5, "2-3"},
      {"one thread of each core", kTwoSockets, {.distribute_across_cores = true}, "1-15", 3, "1-3"},
      {"even parts", kFourNodes, {.distribute_across_numa = true}, "0-15", 6, "0-2,4-6"},
      {"nearly even parts", kFourNodes, {.distribute_across_numa = true}, "1-15", 7, "4-10"},
      {"no parts if one node will do", kFourNodes, {.distribute_across_numa = true}, "1-15", 4, "4-7"},
      {"parts of whole cores",
       kTwoSockets,
       {.full_cores_only = true, .distribute_across_numa = true},
       "0-15",
       10,
       "0-2,4-5,8-10,12-13"},
      {"across caches", caches, {}, "2-11", 3, "2-4"},
      {"within a cache", caches, {.prefer_one_cache = true}, "2-11", 3, "4-6"},
      {"a whole cache and the tightest", caches, {.prefer_one_cache = true}, "2-11", 6, "2-7"},
  }));
  INFO(row.why);
  CHECK(FormatIdList(PickCpus(TopologyOf(row.shape), row.options, Ids(row.available), row.count)) == row.want);
}

// Of four on each node, `free` are free.
Demand Asking(int64_t amount, const std::vector<int64_t>& free) {
  Need need{amount, {}};
  need.supplies.reserve(free.size());
  for (int node = 0; const int64_t count : free) need.supplies.push_back({{node++}, 4, count});
  return {{need}};
}

std::string Chosen(const Topology& topology, const std::vector<Demand>& demands, bool closest = false) {
  const std::optional<NodeChoice> choice = ChooseNodes(topology, demands, closest);
  return choice ? FormatIdList(choice->nodes) + (choice->preferred ? " preferred" : "") : "none";
}

TEST_CASE("the smallest set of nodes that meets every demand wins") {
  const Topology four = TopologyOf(kFourNodes);
  CHECK(Chosen(four, {Asking(2, {1, 2, 4, 4})}) == "1 preferred");
  CHECK(Chosen(four, {Asking(2, {1, 2, 4, 4}), Asking(1, {1, 0, 0, 1})}) == "3 preferred");
  CHECK(Chosen(four, {Asking(2, {1, 1, 1, 1})}) == "0-1");
  CHECK(Chosen(four, {Asking(2, {4, 0, 0, 0}), Asking(1, {0, 0, 1, 0})}) == "0,2");
  CHECK(Chosen(four, {Asking(6, {4, 4, 4, 4}), Asking(1, {4, 4, 4, 4})}) == "0-1");
  CHECK(Chosen(four, {Asking(6, {2, 3, 3, 4})}) == "1-2 preferred");
  CHECK(Chosen(four, {Asking(6, {4, 4, 4, 4})}, /*closest=*/true) == "0,2 preferred");
  CHECK(Chosen(four, {Asking(5, {1, 1, 1, 1})}) == "none");
  CHECK(Chosen(four, {Asking(17, {4, 4, 4, 4})}) == "none");

  Demand by_socket = Asking(4, {0, 3, 2, 2});
  CHECK(Chosen(four, {by_socket}) == "1-2");
  by_socket.by_socket = true;
  CHECK(Chosen(four, {by_socket}) == "2-3 preferred");
}

TEST_CASE("on a machine with too many sets of nodes to try, the likely ones are found") {
  Topology many;
  for (int node = 0; node < 64; ++node) many.nodes[node] = {};
  std::vector<int64_t> free(64, 1);
  for (const int node : {3, 17, 29, 41, 63}) free[node] = 4;
  CHECK(Chosen(many, {Asking(20, free)}) == "3,17,29,41,63 preferred");
  CHECK(Chosen(many, {Asking(79, free), Asking(1, free)}) == "0-63");
  CHECK(Chosen(many, {Asking(80, free)}) == "none");
}

TEST_CASE("what is reserved is kept from the stock") {
  Settings settings;
  settings.node = {
      .reserved = {{"cpu", Quantity::OfMilli(2100)}}, .static_cpu_policy = true, .static_memory_policy = true};
  const NodeFacts node{.capacity = {{"memory", Quantity::Of(18 * kGi)}, {"hugepages-2Mi", Quantity::Of(2 * kGi)}},
                       .allocatable = {{"memory", Quantity::Of(14 * kGi)}}};
  const Topology topology = TopologyOf(kTwoSockets);
  Result<Stock> stock = TakeStock(topology, settings, node);
  CHECK(stock->reserved_cpus == Ids("0-1,8"));
  CHECK(stock->memory.at(0).at("memory") == 6 * kGi);
  CHECK(stock->warnings.empty());

  settings.pinning.reserved_cpus = {5, 99};
  settings.pinning.reserved_memory = {{1, {{"memory", Quantity::Of(kGi)}}}, {7, {{"memory", Quantity::Of(kGi)}}}};
  stock = TakeStock(topology, settings, node);
  CHECK(stock->cpus == Ids("0-4,6-15"));
  CHECK((stock->memory.at(0).at("memory") == 7 * kGi && stock->memory.at(1).at("memory") == 7 * kGi));
  CHECK(stock->warnings.size() == 2);

  settings.pinning.topology_policy = TopologyPolicy::kBestEffort;
  const Topology nine = TopologyOf({.nodes = 9, .cores = 9});
  CHECK_THAT(TakeStock(nine, settings, node).error().message, Contains("max-allowable-numa-nodes"));
  settings.pinning.max_numa_nodes = 9;
  CHECK(TakeStock(nine, settings, node));
}

}  // namespace
}  // namespace podloop::pinning
