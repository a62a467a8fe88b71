#include "runtime/spec/resources.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "api/pod_facts.h"

namespace podloop {
namespace {

constexpr int64_t kLeastShares = 2;
constexpr int64_t kMostShares = 262144;
// Far above any machine, and low enough for the arithmetic not to overflow.
constexpr int64_t kMostMillicores = 1'000'000'000;

int64_t MemoryRequest(const Container& container) { return AmountOf(container.resources.requests, "memory").Value(); }

// What the pod requests beyond its containers is shared out among them.
int64_t ShareOfPodMemory(const PodSpec& spec) {
  int64_t spare = AmountOf(spec.resources.requests, "memory").Value();
  int64_t sharers = 0;
  for (const Container& container : spec.containers) {
    if (container.role == ContainerRole::kEphemeral) continue;
    ++sharers;
    if (container.role != ContainerRole::kInit) spare -= std::min(spare, MemoryRequest(container));
  }
  return spare / std::max<int64_t>(sharers, 1);
}

int64_t OomScore(const Pod& pod, const Container& container, int64_t node_memory) {
  const Qos qos = QosOf(pod.spec);
  if (qos == Qos::kGuaranteed || (IsCritical(pod) && pod.spec.priority_class == "system-node-critical")) return -997;
  if (qos == Qos::kBestEffort) return 1000;
  int64_t request = MemoryRequest(container);
  if (container.role == ContainerRole::kSidecar) {
    // A sidecar must not be killed before the containers that it serves.
    int64_t smallest = INT64_MAX;
    for (const Container& other : pod.spec.containers) {
      if (other.role == ContainerRole::kRegular) smallest = std::min(smallest, MemoryRequest(other));
    }
    request = std::max(request, smallest);
  }
  const __int128 thousandths =
      (__int128{request} + ShareOfPodMemory(pod.spec)) * 1000 / std::max<int64_t>(node_memory, 1);
  return static_cast<int64_t>(std::clamp<__int128>(1000 - thousandths, 3, 999));
}

std::optional<int64_t> PageBytesOf(std::string_view resource) {
  constexpr std::string_view kPrefix = "hugepages-";
  if (!resource.starts_with(kPrefix)) return std::nullopt;
  const auto quantity = Quantity::Parse(resource.substr(kPrefix.size()));
  return quantity ? std::optional(quantity->Value()) : std::nullopt;
}

// hugepages-2Mi is 2MB to the kernel.
std::optional<std::string> HugePageSize(std::string_view resource) {
  const std::optional<int64_t> bytes = PageBytesOf(resource);
  if (!bytes) return std::nullopt;
  constexpr std::array kUnits = {"B", "KB", "MB", "GB", "TB"};
  int64_t size = *bytes;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{}{}", size, kUnits[unit]);
}

// A quota would only throttle a container on CPUs that nothing else uses.
bool HasOwnCpus(const Pod& pod, const Container& container, const HostFacts& host) {
  return host.static_cpu_policy && ExclusiveCpusOf(pod.spec, container) > 0;
}

int64_t SwapOf(const Pod& pod, const Container& container, int64_t node_memory, const HostFacts& host) {
  if (!MaySwap(pod, container) || MemoryRequest(container) > node_memory) return 0;
  return static_cast<int64_t>(__int128{MemoryRequest(container)} * host.swap_for_pods / node_memory);
}

// Cgroup v2 only.
void AddMemoryQos(const Pod& pod, const Container& container, const NodeFacts& node, const CgroupSettings& settings,
                  cri::LinuxResources& resources) {
  constexpr int64_t kPage = 4096;
  const int64_t request = MemoryRequest(container);
  if (settings.tiered_memory_reservation && request > 0)
    resources.unified[QosOf(pod.spec) == Qos::kGuaranteed ? "memory.min" : "memory.low"] = std::to_string(request);
  if (settings.memory_throttling_factor == 0) return;
  const int64_t limit =
      resources.memory_limit > 0 ? resources.memory_limit : AmountOf(node.allocatable, "memory").Value();
  const auto above = static_cast<int64_t>(settings.memory_throttling_factor * static_cast<double>(limit - request));
  const int64_t high = (request + above) / kPage * kPage;
  // A resize that left it out would leave the container throttled at its former size.
  resources.unified["memory.high"] = high > request ? std::to_string(high) : "max";
}

}  // namespace

int64_t CpuShares(int64_t millicores) {
  return std::clamp(std::min(millicores, kMostMillicores) * 1024 / 1000, kLeastShares, kMostShares);
}

int64_t CpuWeight(int64_t shares) { return 1 + (shares - kLeastShares) * 9999 / (kMostShares - kLeastShares); }

Quantity LimitOf(const Pod& pod, const Container& container, std::string_view resource) {
  const Quantity own = AmountOf(container.resources.limits, resource);
  return own == Quantity() ? AmountOf(pod.spec.resources.limits, resource) : own;
}

cri::LinuxResources ToLinuxResources(const Resources& resources, const CgroupSettings& settings) {
  cri::LinuxResources result;
  const int64_t cpu_limit = std::min(AmountOf(resources.limits, "cpu").MilliValue(), kMostMillicores);
  result.cpu_shares =
      CpuShares(resources.requests.contains("cpu") ? AmountOf(resources.requests, "cpu").MilliValue() : cpu_limit);
  if (settings.cpu_cfs_quota) {
    result.cpu_period = settings.cpu_cfs_period / 1us;
    if (cpu_limit > 0) result.cpu_quota = std::max<int64_t>(cpu_limit * result.cpu_period / 1000, 1000);
  }
  result.memory_limit = AmountOf(resources.limits, "memory").Value();
  return result;
}

cri::LinuxResources ContainerResources(const Pod& pod, const Container& container, const NodeFacts& node,
                                       const HostFacts& host) {
  const ResourceList limits = {{"cpu", LimitOf(pod, container, "cpu")}, {"memory", LimitOf(pod, container, "memory")}};
  cri::LinuxResources result = ToLinuxResources({container.resources.requests, limits}, host.cgroups);
  if (HasOwnCpus(pod, container, host) && result.cpu_quota > 0) result.cpu_quota = -1;
  const int64_t node_memory = AmountOf(node.capacity, "memory").Value();
  result.oom_score_adj = OomScore(pod, container, node_memory);
  for (const auto& [resource, amount] : node.capacity) {
    if (const auto size = HugePageSize(resource))
      result.hugepage_limits[*size] = LimitOf(pod, container, resource).Value();
  }
  if (host.swap_controller && host.cgroup_v2)
    result.unified["memory.swap.max"] = std::to_string(SwapOf(pod, container, node_memory, host));
  if (host.cgroup_v2) AddMemoryQos(pod, container, node, host.cgroups, result);
  if (host.swap_controller && !host.cgroup_v2) result.memory_swap_limit = result.memory_limit;
  if (host.cgroup_v2 && !host.cgroups.single_process_oom_kill) result.unified["memory.oom.group"] = "1";
  return result;
}

Result<int64_t> HugePageBytes(const PodSpec& spec, const EmptyDirVolume& volume) {
  const int64_t named = volume.huge_page_size.value_or(Quantity()).Value();
  std::vector<int64_t> sizes;
  for (const auto& [resource, amount] : TotalRequests(spec)) {
    const std::optional<int64_t> bytes = PageBytesOf(resource);
    if (bytes && (named == 0 || bytes == named)) sizes.push_back(*bytes);
  }
  if (sizes.size() == 1) return sizes.front();
  return Error{sizes.empty()
                   ? "the pod asks for no such huge pages in its resources"
                   : "the pod asks for huge pages of several sizes, so the medium must name one, as in HugePages-2Mi",
               Code::kInvalid};
}

CgroupLimits PodCgroupLimits(const Pod& pod, const HostFacts& host) {
  CgroupLimits limits{.cpu_shares = kLeastShares, .pids = std::max<int64_t>(host.cgroups.pod_pids_limit, 0)};
  if (QosOf(pod.spec) == Qos::kBestEffort) return limits;
  const ResourceList requests = TotalRequests(pod.spec);
  const cri::LinuxResources total = ToLinuxResources({requests, TotalLimits(pod.spec)}, host.cgroups);
  const bool pinned =
      std::ranges::any_of(pod.spec.containers, [&](const Container& one) { return HasOwnCpus(pod, one, host); });
  limits.cpu_shares = total.cpu_shares;
  limits.cpu_quota = pinned ? 0 : total.cpu_quota;
  limits.cpu_period = limits.cpu_quota > 0 ? total.cpu_period : 0;
  limits.memory_bytes = total.memory_limit;
  for (const auto& [resource, amount] : requests) {
    if (const auto size = HugePageSize(resource); size && amount > Quantity())
      limits.huge_pages[*size] = amount.Value();
  }
  return limits;
}

CgroupLimits KubepodsLimits(const NodeFacts& node, const HostFacts& host, int64_t max_pids) {
  const ResourceList reserved = host.cgroups.enforce_allocatable ? host.reserved : ResourceList();
  const int64_t reserved_pids = AmountOf(reserved, "pid").Value();
  const int64_t memory = AmountOf(node.capacity, "memory").Value() - AmountOf(reserved, "memory").Value();
  return {.cpu_shares = CpuShares(AmountOf(node.capacity, "cpu").MilliValue() - AmountOf(reserved, "cpu").MilliValue()),
          .memory_bytes = std::max<int64_t>(memory, 0),
          .pids = reserved_pids > 0 ? std::max<int64_t>(max_pids - reserved_pids, 0) : 0};
}

}  // namespace podloop
