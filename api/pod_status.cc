#include "api/pod_status.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace podloop {
namespace {

constexpr std::array<std::string_view, 4> kPhaseNames{"Pending", "Running", "Succeeded", "Failed"};
constexpr std::array<std::string_view, 3> kQosNames{"BestEffort", "Burstable", "Guaranteed"};

// The first enumerator stands for a name that is not known.
template <class Enum, size_t kCount>
Enum EnumNamed(const std::array<std::string_view, kCount>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

void PutText(json::object& object, std::string_view key, std::string_view text) {
  if (text.empty()) return;
  object[key] = IsValidUtf8(text) ? json::string(text) : json::string(ValidUtf8(text));
}

template <class Item, class Encode>
void PutList(json::object& object, std::string_view key, const std::vector<Item>& items, Encode encode) {
  if (items.empty()) return;
  json::array& array = object[key].emplace_array();
  for (const Item& item : items) array.push_back(encode(item));
}

template <class Decode>
auto ListOf(JsonView list, Decode decode) {
  std::vector<decltype(decode(list))> items;
  for (const JsonView item : list.Items()) items.push_back(decode(item));
  return items;
}

json::value EncodeTime(WallTime time) { return time == WallTime() ? json::value() : json::value(FormatTime(time)); }
WallTime DecodeTime(JsonView time) { return ParseTime(time.Text()).value_or(WallTime()); }

void PutAmounts(json::object& object, std::string_view key, const ResourceList& list) {
  if (!list.empty()) object[key] = EncodeAmounts(list);
}

ResourceList DecodeAmounts(JsonView amounts) {
  ResourceList list;
  for (const auto& [resource, text] : amounts.Map()) {
    if (const auto amount = Quantity::Parse(text)) list[resource] = *amount;
  }
  return list;
}

void PutResources(json::object& object, const ResourceList& allocated, const std::optional<Resources>& actual) {
  PutAmounts(object, "allocatedResources", allocated);
  if (actual) object["resources"] = EncodeResources(*actual);
}

std::optional<Resources> DecodeResources(JsonView resources) {
  if (!resources) return std::nullopt;
  return Resources{DecodeAmounts(resources["requests"]), DecodeAmounts(resources["limits"])};
}

json::object EncodeState(const Waiting& waiting) {
  json::object state;
  json::object& fields = state["waiting"].emplace_object();
  PutText(fields, "reason", waiting.reason);
  PutText(fields, "message", waiting.message);
  return state;
}

json::object EncodeState(const Running& running) {
  json::object state;
  state["running"].emplace_object()["startedAt"] = EncodeTime(running.started_at);
  return state;
}

json::object EncodeState(const Terminated& ended) {
  json::object state;
  json::object& fields = state["terminated"].emplace_object();
  fields["exitCode"] = ended.exit_code;
  PutText(fields, "reason", ended.reason);
  PutText(fields, "message", ended.message);
  fields["startedAt"] = EncodeTime(ended.started_at);
  fields["finishedAt"] = EncodeTime(ended.finished_at);
  PutText(fields, "containerID", ended.container_id);
  return state;
}

Terminated DecodeTerminated(JsonView ended) {
  return {static_cast<int>(ended["exitCode"].Int()),
          ended["reason"].String(),
          ended["message"].String(),
          DecodeTime(ended["startedAt"]),
          DecodeTime(ended["finishedAt"]),
          ended["containerID"].String()};
}

json::object EncodeMountStatus(const MountStatus& mount) {
  json::object object{{"name", mount.name}, {"mountPath", mount.mount_path}};
  if (mount.read_only) object["readOnly"] = true;
  PutText(object, "recursiveReadOnly", mount.recursive_read_only);
  return object;
}

json::object EncodeResourceStatus(const ResourceStatus& status) {
  json::object object{{"name", status.name}};
  PutList(object, "resources", status.resources, [](const ResourceHealth& resource) {
    return json::object{{"resourceID", resource.id}, {"health", resource.health}};
  });
  return object;
}

ResourceStatus DecodeResourceStatus(JsonView object) {
  return {object["name"].String(), ListOf(object["resources"], [](JsonView resource) {
            return ResourceHealth{resource["resourceID"].String(), resource["health"].String()};
          })};
}

json::object EncodeContainerStatus(const ContainerStatus& status) {
  json::object object(12);
  object["name"] = status.name;
  object["state"] = std::visit([](const auto& state) { return EncodeState(state); }, status.state);
  object["lastState"] = status.last_state ? EncodeState(*status.last_state) : json::object();
  object["ready"] = status.ready;
  object["restartCount"] = status.restart_count;
  object["image"] = status.image;
  object["imageID"] = status.image_id;
  PutText(object, "containerID", status.container_id);
  object["started"] = status.started;
  PutResources(object, status.allocated, status.resources);
  PutText(object, "stopSignal", status.stop_signal);
  PutList(object, "volumeMounts", status.mounts, EncodeMountStatus);
  if (status.user) {
    json::object user{{"uid", status.user->uid}, {"gid", status.user->gid}};
    PutList(user, "supplementalGroups", status.user->groups, std::identity());
    object["user"].emplace_object()["linux"] = std::move(user);
  }
  PutList(object, "allocatedResourcesStatus", status.resource_health, EncodeResourceStatus);
  return object;
}

ContainerStatus DecodeContainerStatus(JsonView object) {
  ContainerStatus status{.name = object["name"].String(),
                         .ready = object["ready"].Bool(),
                         .started = object["started"].Bool(),
                         .restart_count = static_cast<int>(object["restartCount"].Int()),
                         .image = object["image"].String(),
                         .image_id = object["imageID"].String(),
                         .container_id = object["containerID"].String(),
                         .resources = DecodeResources(object["resources"]),
                         .allocated = DecodeAmounts(object["allocatedResources"]),
                         .stop_signal = object["stopSignal"].String()};
  const JsonView state = object["state"];
  if (state["running"]) {
    status.state = Running{DecodeTime(state["running"]["startedAt"])};
  } else if (state["terminated"]) {
    status.state = DecodeTerminated(state["terminated"]);
  } else {
    status.state = Waiting{state["waiting"]["reason"].String(), state["waiting"]["message"].String()};
  }
  if (const JsonView last = object["lastState"]["terminated"]) status.last_state = DecodeTerminated(last);
  status.mounts = ListOf(object["volumeMounts"], [](JsonView mount) {
    return MountStatus{mount["name"].String(), mount["mountPath"].String(), mount["readOnly"].Bool(),
                       mount["recursiveReadOnly"].String()};
  });
  if (const JsonView user = object["user"]["linux"]) {
    status.user = ContainerUser{user["uid"].Int(), user["gid"].Int(),
                                ListOf(user["supplementalGroups"], [](JsonView group) { return group.Int(); })};
  }
  status.resource_health = ListOf(object["allocatedResourcesStatus"], DecodeResourceStatus);
  return status;
}

json::object EncodeCondition(const PodCondition& condition) {
  json::object object(7);
  object["type"] = condition.type;
  if (condition.observed_generation != 0) object["observedGeneration"] = condition.observed_generation;
  object["status"] = condition.status;
  object["lastProbeTime"] = nullptr;
  object["lastTransitionTime"] = EncodeTime(condition.last_transition);
  PutText(object, "reason", condition.reason);
  PutText(object, "message", condition.message);
  return object;
}

PodCondition DecodeCondition(JsonView object) {
  return {object["type"].String(),
          object["status"].String(),
          object["reason"].String(),
          object["message"].String(),
          DecodeTime(object["lastTransitionTime"]),
          object["observedGeneration"].Int()};
}

void PutAddresses(json::object& object, const std::string& key, const std::vector<std::string>& addresses) {
  if (!addresses.empty()) object[key] = addresses.front();
  PutList(object, key + "s", addresses, [](const std::string& address) { return json::object{{"ip", address}}; });
}

std::vector<std::string> DecodeAddresses(JsonView list) {
  return ListOf(list, [](JsonView entry) { return entry["ip"].String(); });
}

}  // namespace

const ContainerStatus* PodStatus::FindContainer(std::string_view name) const {
  for (const auto* list : {&containers, &init_containers, &ephemeral_containers}) {
    if (const auto found = std::ranges::find(*list, name, &ContainerStatus::name); found != list->end()) return &*found;
  }
  return nullptr;
}

const PodCondition* PodStatus::FindCondition(std::string_view type) const {
  const auto found = std::ranges::find(conditions, type, &PodCondition::type);
  return found == conditions.end() ? nullptr : &*found;
}

bool PodStatus::IsReady() const {
  const PodCondition* ready = FindCondition("Ready");
  return ready != nullptr && ready->status == "True";
}

std::string_view Name(Phase phase) { return kPhaseNames.at(static_cast<size_t>(phase)); }
std::string_view Name(Qos qos) { return kQosNames.at(static_cast<size_t>(qos)); }

json::object EncodeAmounts(const ResourceList& list) {
  json::object amounts;
  for (const auto& [resource, amount] : list) amounts[resource] = amount.String();
  return amounts;
}

json::object EncodeResources(const Resources& resources) {
  json::object encoded;
  PutAmounts(encoded, "limits", resources.limits);
  PutAmounts(encoded, "requests", resources.requests);
  return encoded;
}

json::object EncodePodStatus(const PodStatus& status) {
  json::object object(12);
  if (status.observed_generation != 0) object["observedGeneration"] = status.observed_generation;
  object["phase"] = Name(status.phase);
  PutList(object, "conditions", status.conditions, EncodeCondition);
  PutText(object, "message", status.message);
  PutText(object, "reason", status.reason);
  PutAddresses(object, "hostIP", status.host_ips);
  PutAddresses(object, "podIP", status.pod_ips);
  if (status.start_time != WallTime()) object["startTime"] = EncodeTime(status.start_time);
  PutList(object, "initContainerStatuses", status.init_containers, EncodeContainerStatus);
  PutList(object, "containerStatuses", status.containers, EncodeContainerStatus);
  object["qosClass"] = Name(status.qos);
  PutList(object, "ephemeralContainerStatuses", status.ephemeral_containers, EncodeContainerStatus);
  PutResources(object, status.allocated, status.resources);
  return object;
}

PodStatus DecodePodStatus(JsonView status) {
  return {.phase = EnumNamed<Phase>(kPhaseNames, status["phase"].Text()),
          .reason = status["reason"].String(),
          .message = status["message"].String(),
          .conditions = ListOf(status["conditions"], DecodeCondition),
          .host_ips = DecodeAddresses(status["hostIPs"]),
          .pod_ips = DecodeAddresses(status["podIPs"]),
          .start_time = DecodeTime(status["startTime"]),
          .qos = EnumNamed<Qos>(kQosNames, status["qosClass"].Text()),
          .observed_generation = status["observedGeneration"].Int(),
          .init_containers = ListOf(status["initContainerStatuses"], DecodeContainerStatus),
          .containers = ListOf(status["containerStatuses"], DecodeContainerStatus),
          .ephemeral_containers = ListOf(status["ephemeralContainerStatuses"], DecodeContainerStatus),
          .resources = DecodeResources(status["resources"]),
          .allocated = DecodeAmounts(status["allocatedResources"])};
}

}  // namespace podloop
