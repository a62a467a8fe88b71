#include "agent/cluster/references/objects.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/resources/placement.h"
#include "api/schema/pod_codec.h"
#include "api/schema/volume_sources.h"
#include "api/service_variables.h"
#include "base/text.h"

namespace podloop {
namespace {

// In the enum's order.
constexpr std::array<std::string_view, 8> kHostPathTypeNames{
    "", "DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"};

std::vector<NodeRequirement> RequirementsOf(JsonView list) {
  std::vector<NodeRequirement> requirements;
  for (const JsonView item : list.Items()) {
    requirements.push_back({item["key"].String(), item["operator"].String(), item["values"].Strings()});
  }
  return requirements;
}

bool IsOnNode(JsonView volume_spec, const NodeFacts& node) {
  const JsonView required = volume_spec["nodeAffinity"]["required"];
  if (!required) return true;
  PodSpec placement;
  placement.required_node_affinity.emplace();
  for (const JsonView term : required["nodeSelectorTerms"].Items()) {
    placement.required_node_affinity->push_back(
        {RequirementsOf(term["matchExpressions"]), RequirementsOf(term["matchFields"])});
  }
  return SelectsNode(placement, node);
}

// The kubelet ignores what is no number, too.
std::optional<int64_t> GroupOfVolume(JsonView volume) {
  std::string_view text = volume["metadata"]["annotations"]["pv.beta.kubernetes.io/gid"].Text();
  if (text.starts_with('+')) text.remove_prefix(1);
  return ParseNumber<uint32_t>(text);
}

}  // namespace

std::string_view HostPathTypeName(HostPathType type) { return kHostPathTypeNames.at(static_cast<size_t>(type)); }

std::optional<HostPathType> HostPathTypeNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kHostPathTypeNames, name);
  if (found == kHostPathTypeNames.end()) return std::nullopt;
  return static_cast<HostPathType>(found - kHostPathTypeNames.begin());
}

Result<DataPtr> DecodeClusterData(JsonView object, DataKind kind) {
  Result<DataPtr> data = DecodeDataObject(object, kind);
  if (!data || kind != DataKind::kSecret) return data;
  auto secret = std::make_shared<DataObject>(**data);
  secret->uid = object["metadata"]["uid"].String();
  return DataPtr(std::move(secret));
}

StringMap VariablesOfService(JsonView service) {
  const std::string address = service["spec"]["clusterIP"].String();
  if (address.empty() || address == "None") return {};
  std::vector<LinkedPort> ports;
  for (const JsonView port : service["spec"]["ports"].Items()) {
    ports.push_back({port["name"].String(), port["protocol"] ? Lower(port["protocol"].Text()) : "tcp",
                     static_cast<int>(port["port"].Int())});
  }
  return ServiceLinkVariables(service["metadata"]["name"].Text(), address, ports);
}

Result<std::string> VolumeOfClaim(JsonView claim, const ClaimVolume& asked, const Pod& pod) {
  const auto is_this_pod = [&](JsonView owner) {
    return owner["controller"].Bool() && owner["uid"].Text() == pod.uid.value;
  };
  if (asked.ephemeral && std::ranges::none_of(claim["metadata"]["ownerReferences"].Items(), is_this_pod)) {
    return Error{"it was not created for this pod"};
  }
  // The cluster holds a protected claim back until its pods have gone, and a pod that already runs keeps any.
  const std::vector<std::string> finalizers = claim["metadata"]["finalizers"].Strings();
  const bool is_protected = std::ranges::count(finalizers, "kubernetes.io/pvc-protection") > 0;
  const bool runs = pod.api_status && pod.api_status->phase == Phase::kRunning;
  if (claim["metadata"]["deletionTimestamp"] && !is_protected && !runs) return Error{"it is being deleted"};
  if (claim["status"]["phase"].Text() != "Bound" || !claim["spec"]["volumeName"]) return Error{"it is not bound"};
  return claim["spec"]["volumeName"].String();
}

Result<BoundVolume> PlaceOfVolume(JsonView volume, JsonView claim, const NodeFacts& node) {
  const JsonView spec = volume["spec"];
  const auto problem = [&](std::string_view what) {
    return Error{fmt::format("PersistentVolume \"{}\" {}", volume["metadata"]["name"].Text(), what)};
  };
  if (spec["claimRef"]["uid"].Text() != claim["metadata"]["uid"].Text()) return problem("is bound to another claim");
  if (!IsOnNode(spec, node)) return problem("has a nodeAffinity that this node does not match");
  BoundVolume bound{.group = GroupOfVolume(volume), .persistent = ReadPersistentVolume(volume)};
  const bool plain = spec["volumeMode"].Text() != "Block" && spec["mountOptions"].Items().empty();
  if (spec["local"] && plain) {
    bound.host_path = {spec["local"]["path"].String(), HostPathType::kDirectory};
    bound.honours_fs_group = true;
  }
  if (bound.persistent) return bound;
  const auto type = HostPathTypeNamed(spec["hostPath"]["type"].Text());
  if (!type) return problem("is a hostPath of a type that podloop does not know");
  if (!plain) return problem("is a hostPath, which takes neither spec.mountOptions nor spec.volumeMode Block");
  bound.host_path = {spec["hostPath"]["path"].String(), *type};
  return bound;
}

}  // namespace podloop
