#pragma once

#include <fmt/format.h>

#include "agent/resources/pinning/stock.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"
#include "test/support/temp_folder.h"

namespace podloop::pinning {

inline constexpr int64_t kGi = 1LL << 30;

// A machine that is numbered as Intel's are: the first thread of every core, then the second.
struct Shape {
  int sockets = 1;
  int nodes = 1;
  int cores = 4;
  int threads = 1;
  int caches = 0;  // 0: one for each socket.
};
inline constexpr Shape kTwoSockets{.sockets = 2, .nodes = 2, .cores = 8, .threads = 2};
inline constexpr Shape kFourNodes{.sockets = 2, .nodes = 4, .cores = 16};

// Each node has 9Gi, of which 1Gi is huge pages. Nodes two apart are the closest.
inline void WriteSysfs(const TempFolder& sys, const Shape& shape) {
  const int cpus = shape.cores * shape.threads;
  const auto cpus_beside = [&](int core, int parts) {
    IdSet ids;
    for (int cpu = 0; cpu < cpus; ++cpu) {
      if (cpu % shape.cores * parts / shape.cores == core * parts / shape.cores) ids.insert(cpu);
    }
    return FormatIdList(ids) + "\n";
  };
  sys.Write("devices/system/cpu/online", fmt::format("0-{}\n", cpus - 1));
  for (int cpu = 0; cpu < cpus; ++cpu) {
    const std::string folder = fmt::format("devices/system/cpu/cpu{}/", cpu);
    const int core = cpu % shape.cores;
    sys.Write(folder + "topology/thread_siblings_list", cpus_beside(core, shape.cores));
    sys.Write(folder + "topology/physical_package_id", fmt::format("{}\n", core * shape.sockets / shape.cores));
    sys.Write(folder + "cache/index0/level", "1\n");
    sys.Write(folder + "cache/index0/shared_cpu_list", cpus_beside(core, shape.cores));
    sys.Write(folder + "cache/index3/level", "3\n");
    sys.Write(folder + "cache/index3/shared_cpu_list", cpus_beside(core, std::max(shape.caches, shape.sockets)));
  }
  for (int node = 0; node < shape.nodes; ++node) {
    const std::string folder = fmt::format("devices/system/node/node{}/", node);
    std::string distances;
    for (int other = 0; other < shape.nodes; ++other) {
      distances += other == node ? "10 " : std::abs(other - node) == 2 ? "12 " : "32 ";
    }
    sys.Write(folder + "distance", distances);
    sys.Write(folder + "cpulist", cpus_beside(node * shape.cores / shape.nodes, shape.nodes));
    sys.Write(folder + "meminfo", fmt::format("\nNode {0} MemTotal:  9437184 kB\nNode {0} MemFree:  5 kB\n", node));
    sys.Write(folder + "hugepages/hugepages-2048kB/nr_hugepages", "512\n");
  }
}

inline Topology TopologyOf(const Shape& shape) {
  const TempFolder sys;
  WriteSysfs(sys, shape);
  Result<Topology> topology = ReadTopology(sys.path(), {});
  REQUIRE(topology);
  return std::move(*topology);
}

// CPU 0 is reserved unless the options name others.
inline Stock StockOf(Topology topology, PinningSettings options = {}, bool pins_memory = false, bool pins_cpus = true) {
  const Settings settings{.node = {.static_cpu_policy = pins_cpus, .static_memory_policy = pins_memory},
                          .pinning = std::move(options)};
  Result<Stock> stock = TakeStock(std::move(topology), settings, {});
  REQUIRE(stock);
  return std::move(*stock);
}

inline IdSet Ids(std::string_view list) { return ParseIdList(list).value(); }

// `spec` is the inside of a flow-style spec.
inline PodPtr SpecPod(std::string_view name, std::string_view spec = "containers: [{name: app, image: 'app:1'}]") {
  return PodFromYaml(fmt::format("{{apiVersion: v1, kind: Pod, metadata: {{name: {}}}, spec: {{{}}}}}", name, spec));
}

// A container of a Guaranteed pod.
inline std::string Sized(std::string_view name, std::string_view cpu, std::string_view memory = "1Gi",
                         std::string_view more = "") {
  return fmt::format("{{name: {}, image: 'app:1', resources: {{limits: {{cpu: {}, memory: {}}}}}, {}}}", name, cpu,
                     memory, more);
}

}  // namespace podloop::pinning
