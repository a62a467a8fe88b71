#include "agent/pod/record_codec.h"

#include <algorithm>
#include <array>

namespace podloop {
namespace {

// In the order of each enum. Names are stored, so that an enum can change.
constexpr auto kStateNames = std::to_array<std::string_view>({"created", "running", "exited", "unknown"});
constexpr auto kExitNames =
    std::to_array<std::string_view>({"ordinary", "oomKilled", "startFailed", "neverBegan", "calledOff", "codeLost"});
constexpr auto kStopNames =
    std::to_array<std::string_view>({"liveness", "startup", "postStart", "imageChanged", "unknownState", "replaced",
                                     "sandboxLost", "shutdown", "podEnds", "evicted", "resized", "restartAll"});

template <class Enum>
Enum Named(const auto& names, JsonView name) {
  const auto found = std::ranges::find(names, name.Text());
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

int64_t Ticks(auto time) { return time.time_since_epoch().count(); }
WallTime WallAt(JsonView ticks) { return WallTime(Duration(ticks.Int())); }
TimePoint TimeAt(JsonView ticks) { return TimePoint(Duration(ticks.Int())); }

void PutCause(json::object& object, const std::optional<Cause>& cause, bool refused) {
  if (cause)
    object["cause"] = json::object{{"reason", Name(*cause)}, {"message", cause->message}, {"refused", refused}};
}

std::optional<Cause> CauseIn(JsonView object) {
  const JsonView cause = object["cause"];
  return cause ? std::optional(CauseNamed(cause["reason"].Text(), cause["message"].String())) : std::nullopt;
}

void PutEnd(json::object& object, const PodEnd& end) {
  object["succeeded"] = end.phase == Phase::kSucceeded;
  PutCause(object, end.cause, end.refused);
}

json::object EncodeStage(const PodRecord& record) {
  json::object object{{"name", "active"}};
  if (const auto* stopping = std::get_if<stage::Stopping>(&record.stage)) {
    object = {{"name", "stopping"}, {"forRemoval", stopping->purpose == StopPurpose::kForRemoval}};
    if (stopping->purpose == StopPurpose::kForRelief) object["forRelief"] = true;
    if (stopping->grace) object["graceSeconds"] = stopping->grace->count();
    PutCause(object, stopping->cause, stopping->refused);
  } else if (const auto* ended = std::get_if<stage::Ended>(&record.stage)) {
    object["name"] = "ended";
    PutEnd(object, ended->end);
  } else if (const auto* removing = std::get_if<stage::Removing>(&record.stage)) {
    object["name"] = "removing";
    if (removing->end) PutEnd(object, *removing->end);
  }
  return object;
}

decltype(PodRecord::stage) DecodeStage(JsonView object) {
  const std::string_view name = object["name"].Text();
  const PodEnd end{object["succeeded"].Bool() ? Phase::kSucceeded : Phase::kFailed, CauseIn(object),
                   object["cause"]["refused"].Bool()};
  if (name == "ended") return stage::Ended{end};
  if (name == "removing") return stage::Removing{object["succeeded"] ? std::optional(end) : std::nullopt};
  if (name != "stopping") return stage::Queued();
  stage::Stopping stopping{.cause = end.cause, .refused = end.refused};
  if (object["forRemoval"].Bool()) stopping.purpose = StopPurpose::kForRemoval;
  if (object["forRelief"].Bool()) stopping.purpose = StopPurpose::kForRelief;
  if (const auto grace = object["graceSeconds"].OptionalInt()) stopping.grace = Seconds(*grace);
  return stopping;
}

json::object EncodeInstance(const Instance& instance) {
  const InstanceNotes& notes = instance.notes;
  json::object object(20);
  object["id"] = instance.id.value;
  object["sandbox"] = instance.sandbox.value;
  object["name"] = instance.name;
  object["attempt"] = instance.attempt;
  object["life"] = instance.life;
  object["state"] = kStateNames.at(static_cast<size_t>(instance.state));
  object["image"] = instance.image;
  object["imageID"] = instance.image_id;
  if (!instance.local_image_id.empty()) object["localImageID"] = instance.local_image_id;
  object["startedAt"] = Ticks(instance.started_at);
  object["since"] = Ticks(notes.since);
  object["postStartPassed"] = notes.post_start_passed;
  object["started"] = notes.started;
  object["ready"] = notes.ready;
  if (notes.rerun) object["rerun"] = true;
  if (notes.size) object["size"] = EncodeSize(*notes.size);
  if (notes.resizing_to) object["resizingTo"] = EncodeSize(*notes.resizing_to);
  if (instance.state == InstanceState::kExited) {
    object["exit"] = json::object{{"code", instance.exit_code},
                                  {"kind", kExitNames.at(static_cast<size_t>(instance.exit_kind))},
                                  {"reason", instance.reason},
                                  {"message", instance.message},
                                  {"at", Ticks(instance.finished_at)}};
  }
  if (notes.stop) {
    object["stop"] = json::object{{"cause", kStopNames.at(static_cast<size_t>(notes.stop->cause))},
                                  {"at", Ticks(notes.stop->at)},
                                  {"wallAt", Ticks(notes.stop->wall_at)}};
  }
  return object;
}

Instance DecodeInstance(JsonView object, bool same_boot) {
  const JsonView exit = object["exit"];
  Instance instance{.id = ContainerId(object["id"].String()),
                    .sandbox = SandboxId(object["sandbox"].String()),
                    .name = object["name"].String(),
                    .attempt = static_cast<int>(object["attempt"].Int()),
                    .life = static_cast<int>(object["life"].Int()),
                    .state = Named<InstanceState>(kStateNames, object["state"]),
                    .started_at = WallAt(object["startedAt"]),
                    .finished_at = WallAt(exit["at"]),
                    .exit_code = static_cast<int>(exit["code"].Int()),
                    .exit_kind = Named<ExitKind>(kExitNames, exit["kind"]),
                    .reason = exit["reason"].String(),
                    .message = exit["message"].String(),
                    .image = object["image"].String(),
                    .image_id = object["imageID"].String(),
                    .local_image_id = object["localImageID"].String(),
                    .notes = {.since = same_boot ? TimeAt(object["since"]) : TimePoint(),
                              .post_start_passed = object["postStartPassed"].Bool(),
                              .started = object["started"].Bool(),
                              .ready = object["ready"].Bool(),
                              .rerun = object["rerun"].Bool(),
                              .size = DecodeSize(object["size"].Text()),
                              .resizing_to = DecodeSize(object["resizingTo"].Text())}};
  if (const JsonView stop = object["stop"]) {
    instance.notes.stop = {Named<StopCause>(kStopNames, stop["cause"]), same_boot ? TimeAt(stop["at"]) : TimePoint(),
                           WallAt(stop["wallAt"])};
  }
  return instance;
}

}  // namespace

json::object EncodeRecord(const PodRecord& record) {
  const PodMemory& memory = record.memory;
  json::object data(16);
  data["life"] = memory.life;
  data["stage"] = EncodeStage(record);
  data["activeAt"] = Ticks(memory.active_at);
  if (memory.active_since) data["activeSince"] = Ticks(*memory.active_since);
  json::array& condemned = data["condemned"].emplace_array();
  for (const SandboxId& id : memory.condemned) condemned.emplace_back(id.value);
  json::array& discarded = data["discarded"].emplace_array();
  for (const ContainerId& id : memory.discarded) discarded.emplace_back(id.value);
  if (memory.parked) data["parked"] = true;
  if (!memory.before_parking.empty()) {
    json::array& ids = data["beforeParking"].emplace_array();
    for (const ContainerId& id : memory.before_parking) ids.emplace_back(id.value);
  }
  json::object& backoffs = data["backoffs"].emplace_object();
  for (const auto& [name, backoff] : memory.backoffs) {
    backoffs[name] = json::object{{"delay", backoff.delay.count()}, {"restartedAt", Ticks(backoff.restarted_at)}};
  }
  if (const auto& last = memory.eviction) {
    data["eviction"] =
        json::object{{"message", last->message}, {"delay", last->delay.count()}, {"until", Ticks(last->until)}};
  }
  if (!record.allocated.empty()) {
    json::object& allocated = data["allocated"].emplace_object();
    for (const auto& [name, size] : record.allocated) allocated[name] = EncodeSize(size);
  }
  if (record.resizing) data["resizing"] = true;
  json::array& instances = data["instances"].emplace_array();
  for (const Instance& instance : record.instances) instances.emplace_back(EncodeInstance(instance));
  return data;
}

PodRecord DecodeRecord(JsonView data, bool same_boot) {
  PodRecord record{.stage = DecodeStage(data["stage"]),
                   .memory = {.life = static_cast<int>(data["life"].Int()), .active_at = WallAt(data["activeAt"])}};
  for (std::string& id : data["condemned"].Strings()) record.memory.condemned.emplace(std::move(id));
  for (std::string& id : data["discarded"].Strings()) record.memory.discarded.emplace(std::move(id));
  record.memory.parked = data["parked"].Bool();
  for (std::string& id : data["beforeParking"].Strings()) record.memory.before_parking.emplace(std::move(id));
  for (const JsonView instance : data["instances"].Items())
    record.instances.push_back(DecodeInstance(instance, same_boot));
  for (const auto& [name, text] : data["allocated"].Map()) {
    if (const std::optional<Size> size = DecodeSize(text)) record.allocated[name] = *size;
  }
  record.resizing = data["resizing"].Bool();
  if (!same_boot) return record;
  if (data["activeSince"]) record.memory.active_since = TimeAt(data["activeSince"]);
  if (const JsonView last = data["eviction"]) {
    record.memory.eviction = {last["message"].String(), Duration(last["delay"].Int()), TimeAt(last["until"])};
  }
  for (const auto& [name, value] : data["backoffs"].Members()) {
    const JsonView backoff(value);
    record.memory.backoffs[std::string(name)] = {Duration(backoff["delay"].Int()), TimeAt(backoff["restartedAt"])};
  }
  return record;
}

json::object EncodeShown(const PodStatus& status) {
  json::object shown{{"terminal", IsTerminal(status.phase)}, {"startTime", Ticks(status.start_time)}};
  shown["podIPs"] = ToJson(status.pod_ips);
  json::object& conditions = shown["conditions"].emplace_object();
  for (const PodCondition& condition : status.conditions) {
    conditions[condition.type] =
        json::object{{"status", condition.status}, {"since", Ticks(condition.last_transition)}};
  }
  return shown;
}

bool ShownAlike(const PodStatus& last, const PodStatus& next) {
  const auto alike = [](const PodCondition& a, const PodCondition& b) {
    return a.type == b.type && a.status == b.status;
  };
  return IsTerminal(last.phase) == IsTerminal(next.phase) && last.pod_ips == next.pod_ips &&
         std::ranges::equal(last.conditions, next.conditions, alike);
}

PodStatus DecodeShown(JsonView shown) {
  PodStatus status{.phase = shown["terminal"].Bool() ? Phase::kFailed : Phase::kPending,
                   .pod_ips = shown["podIPs"].Strings(),
                   .start_time = WallAt(shown["startTime"])};
  for (const auto& [type, value] : shown["conditions"].Members()) {
    const JsonView condition(value);
    status.conditions.push_back({.type = std::string(type),
                                 .status = condition["status"].String(),
                                 .last_transition = WallAt(condition["since"])});
  }
  return status;
}

}  // namespace podloop
