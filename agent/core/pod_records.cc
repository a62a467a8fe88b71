#include "agent/core/pod_records.h"

#include <algorithm>

#include "api/pod_codec.h"

namespace podloop {
namespace {

int64_t Ticks(TimePoint time) { return time.time_since_epoch().count(); }
TimePoint FromTicks(JsonView ticks) { return TimePoint(Duration(ticks.Int())); }

json::object EncodeMemory(const PodMemory& memory) {
  json::object object{{"replaceSandboxesBelow", memory.replace_sandboxes_below},
                      {"condemnedSandbox", memory.condemned_sandbox.value},
                      {"removing", memory.removing}};
  if (memory.active_since) object["activeSince"] = Ticks(*memory.active_since);
  if (memory.verdict)
    object["verdict"] = json::object{{"reason", memory.verdict->reason}, {"message", memory.verdict->message}};
  json::object& containers = object["containers"].emplace_object();
  for (const auto& [name, container] : memory.containers) {
    containers[name] = json::object{{"id", container.id.value},
                                    {"sandbox", container.sandbox.value},
                                    {"state", static_cast<int>(container.state)},
                                    {"since", Ticks(container.since)},
                                    {"backoff", container.backoff.count()},
                                    {"restartedAt", Ticks(container.restarted_at)},
                                    {"replaceBelow", container.replace_below},
                                    {"condemned", container.condemned.value}};
  }
  return object;
}

// Readings of the monotonic clock mean nothing in another boot, so back-off starts afresh there.
PodMemory DecodeMemory(JsonView object, bool same_boot) {
  PodMemory memory{.replace_sandboxes_below = static_cast<int>(object["replaceSandboxesBelow"].Int()),
                   .condemned_sandbox = SandboxId(object["condemnedSandbox"].String()),
                   .removing = object["removing"].Bool()};
  if (same_boot && object["activeSince"]) memory.active_since = FromTicks(object["activeSince"]);
  if (const JsonView verdict = object["verdict"])
    memory.verdict = {verdict["reason"].String(), verdict["message"].String()};
  for (const auto& [name, value] : object["containers"].Members()) {
    const JsonView stored(value);
    ContainerMemory& container = memory.containers[std::string(name)];
    container.id = ContainerId(stored["id"].String());
    container.sandbox = SandboxId(stored["sandbox"].String());
    container.replace_below = static_cast<int>(stored["replaceBelow"].Int());
    container.condemned = ContainerId(stored["condemned"].String());
    if (!same_boot) continue;
    container.state = static_cast<InstanceState>(stored["state"].Int());
    container.since = FromTicks(stored["since"]);
    container.backoff = Duration(stored["backoff"].Int());
    container.restarted_at = FromTicks(stored["restartedAt"]);
  }
  return memory;
}

bool StoppingTakesSpec(const Pod& pod) {
  return std::ranges::any_of(pod.spec.containers, [](const Container& container) {
    return container.role == ContainerRole::kSidecar || container.pre_stop;
  });
}

}  // namespace

PodPtr BarePod(PodUid uid, std::string ns, std::string name, Source source) {
  return std::make_shared<const Pod>(
      Pod{.uid = std::move(uid), .name = std::move(name), .ns = std::move(ns), .source = source});
}

std::optional<Source> SourceNamed(std::string_view name) {
  for (const Source source : {Source::kFile, Source::kHttp, Source::kApi}) {
    if (Name(source) == name) return source;
  }
  return std::nullopt;
}

PodRecords::PodRecords(Checkpoints& checkpoints, std::string boot_id)
    : checkpoints_(checkpoints), boot_id_(std::move(boot_id)) {
  checkpoints_.Load(kKind, [this](const Checkpoints::Record& stored) {
    const JsonView data(stored.data);
    const PodUid uid(stored.name);
    PodRecord& record = unclaimed_[uid];
    const Result<PodPtr> whole = data["pod"] ? LoadPod(data["pod"]) : Error{};
    record.pod = whole ? *whole
                       : BarePod(uid, data["namespace"].String(), data["name"].String(),
                                 SourceNamed(data["source"].Text()).value_or(Source::kApi));
    record.status = DecodePodStatus(data["status"]);
    record.memory = DecodeMemory(data["memory"], data["boot"].Text() == boot_id_);
  });
}

std::optional<PodRecord> PodRecords::Take(const PodUid& uid) {
  auto taken = unclaimed_.extract(uid);
  return taken ? std::optional(std::move(taken.mapped())) : std::nullopt;
}

void PodRecords::Save(const Pod& pod, const PodStatus& status, const PodMemory& memory) {
  json::object record{{"namespace", pod.ns}, {"name", pod.name}, {"source", Name(pod.source)}, {"boot", boot_id_}};
  record["status"] = EncodePodStatus(status);
  record["memory"] = EncodeMemory(memory);

  if (StoppingTakesSpec(pod)) record["pod"] = StorePod(pod);
  checkpoints_.Save(kKind, pod.uid.value, json::value(std::move(record)));
}

}  // namespace podloop
