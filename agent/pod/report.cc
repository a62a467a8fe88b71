#include "agent/pod/report.h"

#include <fmt/core.h>

#include "agent/pod/observe.h"
#include "agent/pod/planner.h"
#include "agent/pod/resize.h"
#include "agent/pod/restart_all.h"
#include "agent/pod/stops.h"
#include "status/pod_status_builder.h"

namespace podloop {
namespace {

constexpr const char* kParkedMessage = "It is stopped for maintenance, until podloopctl start";

// What keeps a pod that has run from running again.
std::optional<Cause> PauseOf(const PodState& state) {
  if (state.memory.parked && WantsRoom(state)) return Cause{Reason::kStopped, kParkedMessage};
  const Obstacle* eviction = state.obstacles.Find({Concern::kEviction});
  return eviction != nullptr ? std::optional(Cause{eviction->reason, eviction->message}) : std::nullopt;
}

bool IsParkedAndStill(const PodState& state) {
  return state.memory.parked && state.In<stage::Queued>() && !HoldsRoom(state);
}

std::optional<PodEnd> ShownEnd(const PodState& state) {
  if (const auto* refused = std::get_if<stage::Refused>(&state.stage))
    return PodEnd{Phase::kFailed, refused->cause, true};
  const PodEnd* end = state.In<stage::Stopped>() ? nullptr : EndOf(state.stage);
  return end != nullptr ? std::optional(*end) : std::nullopt;
}

bool IsToBeReplaced(const PodState& state, const Container& container, const Instance& instance) {
  if (instance.life != state.memory.life || instance.notes.rerun) return true;
  return instance.notes.stop && RestartsAfter(*state.pod, container, instance.notes.stop->cause);
}

bool HoldsBack(Reason reason) {
  return reason == Reason::kUnsupportedField || reason == Reason::kDeviceNotFound ||
         reason == Reason::kDevicePluginUnavailable;
}

struct Activity {
  std::string operator()(const job::SetUpVolumes& /*job*/) const { return "preparing its volumes"; }
  std::string operator()(const job::Reserve& /*job*/) const { return "reserving its share of the node"; }
  std::string operator()(const job::Unreserve& /*job*/) const { return "giving back its share of the node"; }
  std::string operator()(const job::Configure& job) const {
    return job.container.empty() ? "creating its sandbox" : fmt::format("getting image \"{}\"", job.image);
  }
  std::string operator()(const job::RunPostStart& job) const {
    return "running the postStart hook of " + job.container;
  }
  std::string operator()(const job::RunSandbox& /*job*/) const { return "creating its sandbox"; }
  std::string operator()(const job::StartContainer& job) const { return "starting container " + job.container; }
  std::string operator()(const job::StopSandboxes& /*job*/) const { return "stopping its sandbox"; }
  std::string operator()(const job::RemoveGarbage& /*job*/) const { return "removing old containers"; }
  std::string operator()(const job::Resize& /*job*/) const { return "changing its size"; }
  std::string operator()(const job::RunPreStop& job) const { return "running the preStop hook of " + job.container; }
  std::string operator()(const job::StopContainer& job) const { return "stopping container " + job.container; }
  std::string operator()(const job::ReleaseVolumes& /*job*/) const { return "releasing its volumes"; }
  std::string operator()(const job::RemoveFolders& /*job*/) const { return "removing its folders"; }
  std::string operator()(const auto& /*job*/) const { return ""; }
};

PodStage PublicStage(const PodState& state) {
  if (state.In<stage::Observing>()) return PodStage::kObserving;
  if (state.In<stage::Queued>()) return PodStage::kQueued;
  if (state.In<stage::Running>()) return PodStage::kSyncing;
  if (state.In<stage::Stopping>() || state.In<stage::Evicted>() || state.In<stage::Stopped>())
    return PodStage::kStopping;
  return IsBeingRemoved(state) ? PodStage::kRemoving : PodStage::kFinished;
}

}  // namespace

PodStatus StatusOf(const PodState& state, std::string_view runtime_name, const NodeFacts& node, const PodStatus* last) {
  StatusFacts facts{.pod = *state.pod,
                    .observed = state.seen,
                    .runtime_name = runtime_name,
                    .host_ips = node.ips,
                    .end = ShownEnd(state)};
  if (last != nullptr) {
    facts.last_pod_ips = last->pod_ips;
    facts.last_resources = last->resources;
  }
  if (state.In<stage::Running>() && IsResizing(state)) {
    const Obstacle* failure = state.obstacles.Find({Concern::kResize});
    facts.resize_error = failure != nullptr ? failure->message : "";
  }
  facts.restarting_all = IsRestartingAll(state);
  const Obstacle* whole = state.obstacles.OfPod();
  if (whole != nullptr && HoldsBack(whole->reason)) facts.held_back = {whole->reason, whole->message};
  const std::optional<Cause> pause = PauseOf(state);
  if (pause) facts.held_back = pause;
  for (const Container& container : state.pod->spec.containers) {
    const Instance* newest = state.seen.Newest(container.name);
    if (newest != nullptr && IsToBeReplaced(state, container, *newest)) facts.superseded.insert(newest->id);
    if (const Obstacle* own = state.obstacles.Find({Concern::kStart, container.name})) {
      facts.held[container.name] = {std::string(Name(own->reason)), own->message};
    } else if (pause && !IsDone(state, container)) {
      facts.held[container.name] = {Name(*pause), pause->message};
    } else if (newest != nullptr && newest->notes.rerun) {
      facts.held[container.name] = {"RestartingAllContainers"};
    } else if (whole != nullptr && newest == nullptr) {
      facts.held[container.name] = {facts.held_back ? Name(*facts.held_back) : "", whole->message};
    }
  }
  return BuildPodStatus(facts);
}

bool HasFirstStatus(const PodState& state) {
  // A pod of which only the name is known has none to give.
  if (state.pod->spec.containers.empty() || state.In<stage::Observing>()) return false;
  return PublicStage(state) != PodStage::kStopping || IsLive(state.seen) || (WantsRoom(state) && !IsOver(state));
}

bool IsLeaving(const PodState& state) {
  const std::vector<Instance>& instances = state.seen.instances;
  if (!state.In<stage::Running>() || SandboxInUse(state) == nullptr) return !instances.empty();
  return std::ranges::any_of(instances, [](const Instance& one) { return one.MayRun() && StopsWholePod(one); });
}

std::vector<ProbeTarget> ProbeTargetsOf(const PodState& state) {
  std::vector<ProbeTarget> targets;
  for (const Instance& instance : state.seen.instances) {
    const InstanceNotes& notes = instance.notes;
    if (IsProbed(state, instance))
      targets.push_back({instance.name, instance.id, notes.since, notes.started, notes.ready});
  }
  return targets;
}

PodRecord RecordOf(const PodState& state) {
  PodRecord record{.memory = state.memory, .instances = state.seen.instances};
  if (!state.pod->IsStatic() && !state.pod->spec.containers.empty()) record.allocated = SizesOf(state.pod->spec);
  record.resizing = state.sizing.under_way;
  for (Instance& instance : record.instances) instance.process_gone = instance.remembered = false;
  // A stop for a shutdown or for maintenance is all in the memory and the notes on its instances, and a refusal is
  // thought over at each start.
  const auto* stopping = std::get_if<stage::Stopping>(&state.stage);
  if (stopping != nullptr && stopping->purpose > StopPurpose::kForMaintenance) {
    record.stage = *stopping;
  } else if (state.In<stage::Evicted>()) {
    record.stage = stage::Stopping{StopPurpose::kForRelief};
  } else if (const auto* removing = std::get_if<stage::Removing>(&state.stage)) {
    record.stage = *removing;
  } else if (const PodEnd* end = EndOf(state.stage)) {
    record.stage = stage::Ended{*end};
  }
  return record;
}

PodView ViewOf(const PodState& state) {
  PodView view{.pod = state.pod,
               .stage = PublicStage(state),
               .observed = &state.seen,
               .container_obstacles = state.obstacles.OfContainers(),
               .end = ShownEnd(state)};
  if (const Obstacle* whole = state.obstacles.OfPod()) view.obstacle = *whole;
  if (IsParkedAndStill(state)) view.obstacle = Obstacle{Reason::kStopped, kParkedMessage};
  for (const ActiveJob& active : state.jobs) {
    if (view.activity.empty()) view.activity = std::visit(Activity(), active.job);
  }
  return view;
}

}  // namespace podloop
