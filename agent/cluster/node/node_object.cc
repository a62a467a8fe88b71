#include "agent/cluster/node/node_object.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/version.h"

namespace podloop {
namespace {

constexpr size_t kMaxImageNames = 5;
constexpr std::string_view kProvidedNodeIp = "alpha.kubernetes.io/provided-node-ip";

JsonView ConditionOf(JsonView conditions, std::string_view type) {
  for (const JsonView condition : conditions.Items()) {
    if (condition["type"].Text() == type) return condition;
  }
  return {};
}

// Empty if it is.
std::string WhyNotReady(const NodeSources& state) {
  if (state.facts.shutting_down) return "node is shutting down";
  if (!state.runtime.problem.empty()) return "container runtime is down: " + state.runtime.problem;
  if (!state.runtime.status.network_ready) {
    return "container runtime network not ready: " + state.runtime.status.network_problem;
  }
  return "";
}

json::array Conditions(const NodeSources& state, JsonView stored, WallTime now) {
  json::array conditions;
  const auto add = [&](std::string_view type, bool holds, std::string_view reason, std::string_view message) {
    const std::string_view status = holds ? "True" : "False";
    const JsonView before = ConditionOf(stored, type);
    const bool unchanged = before["status"].Text() == status && before["lastTransitionTime"];
    conditions.push_back(
        json::object{{"type", type},
                     {"status", status},
                     {"lastTransitionTime", unchanged ? before["lastTransitionTime"].String() : FormatTime(now)},
                     {"reason", reason},
                     {"message", ValidUtf8(message)}});
  };
  const auto [memory, disk, pids] = state.facts.pressure;
  add("MemoryPressure", memory, memory ? "KubeletHasInsufficientMemory" : "KubeletHasSufficientMemory",
      memory ? "kubelet has insufficient memory available" : "kubelet has sufficient memory available");
  add("DiskPressure", disk, disk ? "KubeletHasDiskPressure" : "KubeletHasNoDiskPressure",
      disk ? "kubelet has disk pressure" : "kubelet has no disk pressure");
  add("PIDPressure", pids, pids ? "KubeletHasInsufficientPID" : "KubeletHasSufficientPID",
      pids ? "kubelet has insufficient PID available" : "kubelet has sufficient PID available");
  const std::string problem = WhyNotReady(state);
  add("Ready", problem.empty(), problem.empty() ? "KubeletReady" : "KubeletNotReady",
      problem.empty() ? "kubelet is posting ready status" : problem);
  return conditions;
}

json::object OwnAmounts(const ResourceList& list) {
  json::object amounts;
  for (const auto& [resource, amount] : list) {
    if (!IsExtendedResource(resource)) amounts[resource] = amount.String();
  }
  return amounts;
}

// An extended resource is allocatable for as long as its owner keeps it in the capacity.
void PutResources(json::object& status, const NodeSources& state, JsonView stored) {
  json::object capacity = OwnAmounts(state.facts.capacity);
  json::object allocatable = OwnAmounts(state.facts.allocatable);
  for (const auto& [resource, amount] : stored["capacity"].Map()) {
    if (!IsExtendedResource(resource)) continue;
    allocatable[resource] = amount;
    if (state.facts.rebuilt) capacity[resource] = allocatable[resource] = "0";
  }
  for (const auto& [resource, offer] : state.facts.devices) {
    capacity[resource] = Quantity::Of(offer.capacity).String();
    allocatable[resource] = Quantity::Of(offer.healthy).String();
  }
  for (const auto& [resource, amount] : stored["allocatable"].Map()) allocatable.emplace(resource, nullptr);
  status["capacity"] = std::move(capacity);
  status["allocatable"] = std::move(allocatable);
}

json::object NodeInfo(const NodeSources& state) {
  const cri::Version& runtime = state.runtime.version;
  json::object info{{"machineID", state.machine.machine_id},
                    {"systemUUID", state.machine.system_uuid},
                    {"bootID", state.facts.boot_id},
                    {"kernelVersion", state.machine.kernel_version},
                    {"osImage", ValidUtf8(state.machine.os_image)},
                    {"kubeletVersion", KubernetesVersion()},
                    {"operatingSystem", "linux"},
                    {"architecture", state.machine.architecture}};
  if (!runtime.runtime_name.empty()) {
    info["containerRuntimeVersion"] = runtime.runtime_name + "://" + runtime.runtime_version;
  }
  if (state.machine.swap_bytes > 0) info["swap"].emplace_object()["capacity"] = state.machine.swap_bytes;
  return info;
}

void PutRuntimeFeatures(json::object& status, const cri::RuntimeStatus& runtime, const Features& disabled) {
  if (runtime.handlers.empty()) return;
  json::array handlers;
  for (const cri::RuntimeHandler& handler : runtime.handlers) {
    json::object features{{"recursiveReadOnlyMounts", handler.recursive_read_only},
                          {"userNamespaces", handler.user_namespaces && !disabled.contains(Feature::kUserNamespaces)}};
    handlers.push_back(json::object{{"name", handler.name}, {"features", std::move(features)}});
  }
  status["runtimeHandlers"] = std::move(handlers);
  status["features"].emplace_object()["supplementalGroupsPolicy"] = runtime.supplemental_groups_policy;
}

void PutAddresses(json::object& status, const NodeSources& state, JsonView stored) {
  const bool cloud = state.settings.cluster.external_cloud_provider;
  // A cloud controller owns the addresses once there are any, so a guess would stay for as long as that is away.
  if (cloud ? static_cast<bool>(stored["addresses"]) : state.facts.ips.empty()) return;
  json::array& addresses = status["addresses"].emplace_array();
  if (!cloud || !state.settings.node.ips.empty()) {
    for (const std::string& ip : state.facts.ips)
      addresses.push_back(json::object{{"type", "InternalIP"}, {"address", ip}});
  }
  addresses.push_back(json::object{{"type", "Hostname"}, {"address", state.facts.name}});
}

json::object WantedStatus(const NodeSources& state, JsonView stored, WallTime now) {
  json::object status;
  PutResources(status, state, stored);
  status["conditions"] = Conditions(state, stored["conditions"], now);
  PutAddresses(status, state, stored);
  status["daemonEndpoints"].emplace_object()["kubeletEndpoint"].emplace_object()["Port"] =
      state.settings.secure_server.port;
  status["nodeInfo"] = NodeInfo(state);
  if (state.images.is_array()) status["images"] = state.images.get_array().empty() ? json::value() : state.images;
  PutRuntimeFeatures(status, state.runtime.status, state.settings.node.disabled_features);
  const std::vector<std::string> declared = DeclaredFeatures(state.settings.node.disabled_features);
  status["declaredFeatures"] = declared.empty() ? json::value() : ToJson(declared);
  return status;
}

json::object WantedMetadata(const Settings& settings, const StringMap& labels, JsonView stored) {
  json::object annotations;
  if (settings.cluster.controller_attach_detach) {
    annotations["volumes.kubernetes.io/controller-managed-attach-detach"] = "true";
  }
  // A cloud controller sets no addresses while this names one that the machine does not have.
  const std::vector<std::string>& ips = settings.node.ips;
  const bool named = !ips.empty() && ips[0] != "0.0.0.0" && ips[0] != "::";
  if (settings.cluster.external_cloud_provider && named) {
    annotations[kProvidedNodeIp] = Join(ips, ",");
  } else if (stored["annotations"][kProvidedNodeIp]) {
    annotations[kProvidedNodeIp] = nullptr;
  }
  return {{"labels", ToJson(labels)}, {"annotations", std::move(annotations)}};
}

}  // namespace

json::array LargestImages(std::vector<cri::Image> images, int limit) {
  std::ranges::sort(images, std::greater(),
                    [](const cri::Image& image) { return std::tie(image.size_bytes, image.id); });
  if (limit >= 0) images.resize(std::min<size_t>(images.size(), limit));
  json::array largest;
  for (cri::Image& image : images) {
    std::vector<std::string> names = std::move(image.digests);
    names.insert(names.end(), image.tags.begin(), image.tags.end());
    names.resize(std::min(names.size(), kMaxImageNames));
    if (!names.empty()) largest.push_back(json::object{{"names", ToJson(names)}, {"sizeBytes", image.size_bytes}});
  }
  return largest;
}

json::object NewNode(const NodeSources& state, const StringMap& labels, WallTime now) {
  const ClusterSettings& cluster = state.settings.cluster;
  std::vector<Taint> taints = cluster.taints;
  if (cluster.external_cloud_provider) {
    taints.push_back({"node.cloudprovider.kubernetes.io/uninitialized", "true", "NoSchedule"});
  }
  json::object spec{{"providerID", cluster.provider_id}};
  json::array& listed = spec["taints"].emplace_array();
  for (const Taint& taint : taints) {
    listed.push_back(json::object{{"key", taint.key}, {"value", taint.value}, {"effect", taint.effect}});
  }
  json::object node = NodePatch(WantedNode(state, labels, {}, now), {}, now);
  node["metadata"].get_object()["name"] = state.facts.name;
  node.insert({{"apiVersion", "v1"}, {"kind", "Node"}, {"spec", std::move(spec)}});
  return node;
}

json::object WantedNode(const NodeSources& state, const StringMap& labels, JsonView stored, WallTime now) {
  return {{"metadata", WantedMetadata(state.settings, labels, stored["metadata"])},
          {"status", WantedStatus(state, stored["status"], now)}};
}

bool Covers(JsonView stored, JsonView wanted) {
  if (!wanted.Value().is_object()) return stored.Value() == wanted.Value();
  return std::ranges::all_of(wanted.Members(), [&](const json::key_value_pair& member) {
    const JsonView before = stored[member.key()];
    // A server before 1.35 drops it, so its absence is left for the next report that is due anyway.
    if (member.key() == "declaredFeatures" && !before) return true;
    if (member.key() != "conditions") return Covers(before, member.value());
    return std::ranges::all_of(JsonView(member.value()).Items(), [&](JsonView condition) {
      return Covers(ConditionOf(before, condition["type"].Text()), condition);
    });
  });
}

json::object NodePatch(json::object wanted, JsonView stored, WallTime now) {
  json::object& status = wanted["status"].get_object();
  for (const auto& [key, value] : stored["status"].Members()) {
    const json::value* own = status.if_contains(key);
    if (own != nullptr && key != "conditions" && Covers(value, *own)) status.erase(key);
  }
  // Addresses merge by type, which would fold a dual-stack node's two into one.
  if (status.contains("addresses") && stored["status"]["addresses"]) {
    status["addresses"].get_array().push_back(json::object{{"$patch", "replace"}});
  }
  for (json::value& condition : status["conditions"].get_array()) {
    condition.get_object()["lastHeartbeatTime"] = FormatTime(now);
  }
  return wanted;
}

std::vector<Event> NodeEvents(JsonView stored, JsonView wanted) {
  std::vector<Event> events;
  const std::string name = stored["metadata"]["name"].String();
  for (const JsonView condition : wanted["status"]["conditions"].Items()) {
    const JsonView before = ConditionOf(stored["status"]["conditions"], condition["type"].Text());
    if (before["status"].Text() == condition["status"].Text()) continue;
    // KubeletHasDiskPressure is announced as NodeHasDiskPressure, and so on.
    const std::string reason = "Node" + condition["reason"].String().substr(std::string_view("Kubelet").size());
    events.push_back({.reason = reason, .message = fmt::format("Node {} status is now: {}", name, reason)});
  }
  const std::string boot = wanted["status"]["nodeInfo"]["bootID"].String();
  if (const auto last = stored["status"]["nodeInfo"]["bootID"].Text(); !last.empty() && last != boot) {
    events.push_back({Event::Kind::kWarning, "Rebooted", "Node " + name + " has been rebooted, boot id: " + boot});
  }
  return events;
}

}  // namespace podloop
