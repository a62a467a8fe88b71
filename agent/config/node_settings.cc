#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "agent/config/groups.h"
#include "agent/resources/sysctls.h"
#include "api/pod_facts.h"
#include "api/schema/formats.h"
#include "base/text.h"

namespace podloop::config {
namespace {

constexpr int64_t kMostPids = 1 << 22;  // The kernel has no more, and refuses a higher limit.
constexpr int64_t kLongestStageSeconds = 24 * 3600;

std::string NodeName(Values& values) {
  std::string name = values.Text("--hostname-override");
  if (char host[256] = ""; name.empty() && gethostname(host, sizeof host - 1) == 0) name = host;
  name = Lower(Trim(name));
  // It becomes part of pod names, and so of paths.
  if (name.empty() || name.find_first_of("/ ") != std::string::npos) {
    values.Reject("--hostname-override", fmt::format("must be a host name, got \"{}\"", name));
  }
  return name;
}

// The API server lets a node give itself only these of the labels that Kubernetes reserves.
bool NodeMaySetLabel(std::string_view key) {
  const std::string_view domain = key.substr(0, key.find('/'));
  const auto under = [&](const std::string& parent) { return domain == parent || domain.ends_with("." + parent); };
  if (domain == key || (!under("kubernetes.io") && !under("k8s.io"))) return true;
  constexpr std::string_view kAllowed[] = {"kubernetes.io/hostname",
                                           "kubernetes.io/os",
                                           "kubernetes.io/arch",
                                           "beta.kubernetes.io/os",
                                           "beta.kubernetes.io/arch",
                                           "beta.kubernetes.io/instance-type",
                                           "topology.kubernetes.io/zone",
                                           "topology.kubernetes.io/region",
                                           "failure-domain.beta.kubernetes.io/zone",
                                           "failure-domain.beta.kubernetes.io/region"};
  return under("node.kubernetes.io") || under("kubelet.kubernetes.io") || std::ranges::count(kAllowed, key) > 0;
}

ResourceList ReadReserved(Values& values) {
  ResourceList reserved;
  for (const std::string_view key : {"kubeReserved", "systemReserved"}) {
    for (const auto& [name, text] : values.Map(key)) {
      const auto amount = Quantity::Parse(text);
      if (name != "cpu" && name != "memory" && name != "ephemeral-storage" && name != "pid") {
        values.Reject(key, fmt::format("only cpu, memory, ephemeral-storage and pid can be reserved, not {}", name),
                      "." + name);
      } else if (!amount || *amount < Quantity()) {
        values.Reject(key, fmt::format("must be a quantity such as 100m or 1Gi, got \"{}\"", text), "." + name);
      } else {
        reserved[name] += *amount;
      }
    }
  }
  return reserved;
}

Features ReadDisabledFeatures(Values& values) {
  Features disabled;
  const json::value gates = values.Get("featureGates");
  for (const auto& [gate, on] : JsonView(gates).Members()) {
    if (const auto feature = FeatureOfGate(gate); feature && !JsonView(on).Bool()) disabled.insert(*feature);
  }
  return disabled;
}

int64_t ReadIdsPerPod(Values& values) {
  constexpr int64_t kLeast = 65536;
  const int64_t ids = values.Int64("userNamespaces.idsPerPod");
  if (ids >= kLeast && ids % kLeast == 0 && ids <= INT32_MAX) return ids;
  values.Reject("userNamespaces.idsPerPod", "must be a multiple of 65536, below 2^31");
  return kLeast;
}

NodeSettings ReadNode(Values& values) {
  NodeSettings node{
      .name = NodeName(values),
      .name_is_override = !values.Text("--hostname-override").empty(),
      .labels = values.Map("--node-labels"),
      .max_pods = values.Int("maxPods"),
      .pods_per_core = values.Int("podsPerCore"),
      .reserved = ReadReserved(values),
      .allowed_unsafe_sysctls = values.List("allowedUnsafeSysctls"),
      .static_cpu_policy = values.Choice("cpuManagerPolicy", {"none", "static"}) == "static",
      .static_memory_policy = values.Choice("memoryManagerPolicy", {"None", "Static"}) == "Static",
      .limited_swap = values.Choice("memorySwap.swapBehavior", {"NoSwap", "LimitedSwap"}) == "LimitedSwap",
      .disabled_features = ReadDisabledFeatures(values),
      .ids_per_pod = ReadIdsPerPod(values),
      .fail_swap_on = values.Bool("failSwapOn"),
      .fail_cgroup_v1 = values.Bool("failCgroupV1"),
      .oom_score_adj = values.Int("oomScoreAdj", -1000, 1000),
      .max_open_files = values.Int64("maxOpenFiles"),
      .make_iptables_chains = values.Bool("makeIPTablesUtilChains")};
  if (node.max_open_files < 0) values.Reject("maxOpenFiles", "must not be negative");
  std::erase(node.allowed_unsafe_sysctls, "");
  for (const auto& [key, value] : node.labels) {
    for (const auto fault : {SyntaxFault(Syntax::kQualifiedName, key), SyntaxFault(Syntax::kLabelValue, value)}) {
      if (!fault.empty()) values.Reject("--node-labels", fmt::format("{}={}: {}", key, value, fault));
    }
    if (NodeMaySetLabel(key)) continue;
    values.Reject("--node-labels", fmt::format("a node may not give itself {}; use kubectl label node", key));
  }
  for (const std::string& pattern : node.allowed_unsafe_sysctls) {
    if (IsNamespacedSysctl(pattern)) continue;
    values.Reject("allowedUnsafeSysctls",
                  fmt::format("{} is not known to be namespaced; net.*, kernel.shm*, "
                              "kernel.msg*, kernel.sem, kernel.domainname, fs.mqueue.* and user.* are",
                              pattern));
  }
  return node;
}

// Unset, true or false.
std::optional<bool> MemoryQosGate(const Values& values) {
  const json::value gates = values.Get("featureGates");
  const JsonView gate = JsonView(gates)["MemoryQoS"];
  return gate ? std::optional(gate.Bool()) : std::nullopt;
}

double ReadThrottlingFactor(Values& values) {
  // A kubelet 1.34 fills this in with its gate off, so a copy of its /configz does not ask for throttling.
  constexpr double kKubeletsDefault = 0.9;
  const json::value given = values.Get("memoryThrottlingFactor");
  if (given.is_null()) return 0;
  const double factor = given.is_number() ? given.to_number<double>() : 0;
  if (factor > 0 && factor <= 1) return MemoryQosGate(values).value_or(factor != kKubeletsDefault) ? factor : 0;
  values.Reject("memoryThrottlingFactor", "must be a number above 0 and at most 1, such as 0.8");
  return 0;
}

bool ReadTieredReservation(Values& values) {
  if (values.Choice("memoryReservationPolicy", {"None", "TieredReservation"}) != "TieredReservation") return false;
  if (MemoryQosGate(values).value_or(true)) return true;
  values.Warn("memoryReservationPolicy", "has no effect while the MemoryQoS gate is off");
  return false;
}

CgroupSettings ReadCgroups(Values& values) {
  const std::string driver = values.Text("cgroupDriver");
  const bool systemd = driver == "systemd";
  // The kubelet takes any other word for cgroupfs, and its pods may be running under that.
  if (!systemd && driver != "cgroupfs") {
    values.Warn(
        "cgroupDriver",
        fmt::format("\"{}\" is neither cgroupfs nor systemd, so cgroupfs is used unless the runtime names its driver",
                    driver));
  }
  const int64_t pids = values.Int64("podPidsLimit");
  CgroupSettings cgroups{.driver = systemd ? CgroupDriver::kSystemd : CgroupDriver::kCgroupfs,
                         .per_qos = values.Bool("cgroupsPerQOS"),
                         .root = values.Text("cgroupRoot"),
                         .enforce_allocatable = false,
                         .cpu_cfs_quota = values.Bool("cpuCFSQuota"),
                         .cpu_cfs_period = values.Time("cpuCFSQuotaPeriod", 1ms, 1s),
                         .pod_pids_limit = pids > 0 && pids <= kMostPids ? pids : -1,
                         .single_process_oom_kill = values.Bool("singleProcessOOMKill"),
                         .memory_throttling_factor = ReadThrottlingFactor(values),
                         .tiered_memory_reservation = ReadTieredReservation(values)};
  for (const std::string& level : values.List("enforceNodeAllocatable")) {
    if (level == "pods") {
      cgroups.enforce_allocatable = cgroups.per_qos;
    } else if (level.starts_with("system-reserved") || level.starts_with("kube-reserved")) {
      values.Ignore(fmt::format("enforceNodeAllocatable ({})", level));
    } else if (level != "none" && !level.empty()) {
      values.Reject("enforceNodeAllocatable",
                    fmt::format("must list pods, system-reserved, kube-reserved or none, got \"{}\"", level));
    }
  }
  return cgroups;
}

bool CheckSignal(Values& values, std::string_view key, const std::string& signal) {
  constexpr std::string_view kSignals[] = {"memory.available",  "nodefs.available",   "nodefs.inodesFree",
                                           "imagefs.available", "imagefs.inodesFree", "pid.available"};
  if (std::ranges::count(kSignals, signal) > 0) return true;
  if (signal.starts_with("containerfs.") || signal == "allocatableMemory.available") {
    values.Ignore(fmt::format("{}.{}", key, signal));
  } else {
    values.Reject(key, fmt::format("{} is not one of the signals {}", signal, fmt::join(kSignals, ", ")), "." + signal);
  }
  return false;
}

std::optional<Threshold> ParseThreshold(const std::string& text, bool may_exceed_whole) {
  if (text.ends_with('%')) {
    const auto percent = ParseNumber<double>(std::string_view(text).substr(0, text.size() - 1));
    if (percent && *percent >= 0 && (*percent <= 100 || may_exceed_whole)) return Threshold{.fraction = *percent / 100};
  } else if (const auto amount = Quantity::Parse(text); amount && amount->Value() >= 0) {
    return Threshold{.amount = amount->Value()};
  }
  return std::nullopt;
}

EvictionSettings::BySignal ReadThresholds(Values& values, std::string_view key) {
  StringMap texts = values.Map(key);
  if (values.Bool("mergeDefaultEvictionSettings")) texts.merge(JsonView(Values::Default(key)).Map());
  EvictionSettings::BySignal thresholds;
  for (const auto& [signal, text] : texts) {
    if (!CheckSignal(values, key, signal)) continue;
    if (const auto threshold = ParseThreshold(text, key == "evictionMinimumReclaim")) {
      // 0% and 100% turn a signal off.
      if (threshold->amount > 0 || (threshold->fraction > 0 && threshold->fraction < 1))
        thresholds[signal] = *threshold;
    } else {
      values.Reject(key, fmt::format("must be an amount such as 100Mi or 10%, got \"{}\"", text), "." + signal);
    }
  }
  return thresholds;
}

EvictionSettings ReadEviction(Values& values) {
  EvictionSettings eviction{.hard = ReadThresholds(values, "evictionHard"),
                            .soft = ReadThresholds(values, "evictionSoft"),
                            .minimum_reclaim = ReadThresholds(values, "evictionMinimumReclaim"),
                            .pressure_transition = values.TimeOrOff("evictionPressureTransitionPeriod"),
                            .max_pod_grace = Seconds(values.Int("evictionMaxPodGracePeriod", INT32_MIN)),
                            .storage_isolation = values.Bool("localStorageCapacityIsolation")};
  for (const auto& [signal, text] : values.Map("evictionSoftGracePeriod")) {
    if (!CheckSignal(values, "evictionSoftGracePeriod", signal)) continue;
    eviction.soft_grace[signal] = ParseDuration(text).value_or(-1s);
    if (eviction.soft_grace[signal] >= 0s) continue;
    values.Reject("evictionSoftGracePeriod", fmt::format("must be a duration such as 1m30s, got \"{}\"", text),
                  "." + signal);
  }
  for (const auto& [signal, threshold] : eviction.soft) {
    if (eviction.soft_grace.contains(signal)) continue;
    values.Reject("evictionSoft", fmt::format("{} needs an entry in evictionSoftGracePeriod", signal), "." + signal);
  }
  return eviction;
}

std::vector<ShutdownStage> ReadShutdown(Values& values) {
  constexpr std::string_view kKey = "shutdownGracePeriodByPodPriority";
  const Duration whole = values.Time("shutdownGracePeriod", 1s);
  const Duration critical = values.Time("shutdownGracePeriodCriticalPods", 1s);
  if (critical > whole) values.Reject("shutdownGracePeriodCriticalPods", "must not exceed shutdownGracePeriod");
  const json::value listed = values.Get(kKey);
  if (!listed.is_null() && !listed.is_array()) values.Reject(kKey, "must be a list");
  std::vector<ShutdownStage> stages;
  for (const JsonView stage : JsonView(listed).Items()) {
    const int64_t priority = stage["priority"].Int(stage["priority"] ? INT64_MAX : 0);
    const JsonView given = stage["shutdownGracePeriodSeconds"];
    const int64_t seconds = given.Int();
    const std::string within = fmt::format("[{}]", stages.size());
    if (!std::in_range<int32_t>(priority) || (given && !given.OptionalInt())) {
      values.Reject(kKey, "needs whole numbers for priority and shutdownGracePeriodSeconds", within);
    } else if (!given || seconds < 0 || seconds > kLongestStageSeconds) {
      values.Warn(kKey, "shutdownGracePeriodSeconds is not from 0 to 86400, so the nearer of them is used", within);
    }
    stages.push_back({static_cast<int32_t>(priority), Seconds(std::clamp<int64_t>(seconds, 0, kLongestStageSeconds))});
  }
  std::ranges::sort(stages, {}, &ShutdownStage::priority);
  if (whole == 0s) return stages;
  if (!stages.empty()) values.Reject(kKey, "cannot be set together with shutdownGracePeriod");
  return {{0, whole - critical}, {kSystemPriority, critical}};
}

}  // namespace

void ReadNodeSettings(Values& values, Settings& settings) {
  settings.node = ReadNode(values);
  settings.cgroups = ReadCgroups(values);
  settings.eviction = ReadEviction(values);
  settings.shutdown = ReadShutdown(values);
}

}  // namespace podloop::config
