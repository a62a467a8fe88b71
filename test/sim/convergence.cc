// What the node must come to once faults have stopped.

#include <algorithm>

#include "test/sim/simulation.h"

namespace podloop {
namespace {

bool MayStayExited(const Container& container, const ContainerStatus& status, RestartPolicy policy) {
  const auto* exit = std::get_if<Terminated>(&status.state);
  if (exit == nullptr || container.role == ContainerRole::kSidecar) return false;
  if (policy == RestartPolicy::kNever) return true;
  return exit->exit_code == 0 && (container.role == ContainerRole::kInit || policy == RestartPolicy::kOnFailure);
}

}  // namespace

std::string Simulation::Unsettled() const {
  std::set<PodUid> wanted;
  for (const auto& [name, pod] : files_) {
    const auto report = releases_->Report("default/" + name);
    if (!report || !report->running) return name + " is not run";
    const bool reverted = pod->options.revert_after && report->state == ReleaseState::kRolledBack;
    const bool waits = report->state == ReleaseState::kWaiting && LacksRoom(*pod);
    if (report->running->uid != pod->uid && !reverted && !waits) return name + " runs another revision than its file's";
    wanted.insert(report->running->uid);
  }
  for (const char* name : {"x", "y"}) {
    const JsonView stored = api_.FindPod(name);
    const auto undeleted = cluster_pods_.find(name);
    if (undeleted == cluster_pods_.end()) {
      if (stored) return fmt::format("the deleted pod {} is still at the API server", name);
      continue;
    }
    wanted.insert(undeleted->second);
    const StatusManager::Entry* entry = node_.agent->statuses.Find(undeleted->second);
    const PodStatus told = DecodePodStatus(stored["status"]);
    const bool same_end = entry != nullptr && history_.stories.at(undeleted->second).end_forgotten &&
                          IsTerminal(told.phase) && IsTerminal(entry->status.phase);
    if (entry == nullptr || (told.phase != entry->status.phase && !same_end) ||
        told.IsReady() != entry->status.IsReady()) {
      return fmt::format("the API server has an old status of {}", name);
    }
  }
  for (const PodUid& uid : wanted) {
    if (const std::string amiss = UnsettledPod(uid); !amiss.empty()) return fmt::format("({:.8}) {}", uid.value, amiss);
  }
  for (const auto& scenario : scenarios_) {
    if (std::string amiss = scenario->Unsettled(wanted); !amiss.empty()) return amiss;
  }
  return Leftovers(wanted);
}

std::string Simulation::UnsettledPod(const PodUid& uid) const {
  const StatusManager::Entry* entry = node_.agent->statuses.Find(uid);
  if (entry == nullptr) return "has no status";
  const PodView view = *node_.agent->core.Find(uid);
  if (view.IsStopped()) return UnsettledStop(view);
  if (history_.MustStayStopped(*entry->pod) && !IsTerminal(entry->status.phase)) return "is not stopped";
  if (entry->leaving && entry->status.IsReady()) return "runs, and is still shown as leaving";
  const PodSpec& spec = entry->pod->spec;
  const bool broken = spec.containers.back().command.at(0) == "broken";
  if (broken) return torn_histories_ > 1 ? "" : "has a good revision and was not reverted to it";
  const bool ended = IsTerminal(entry->status.phase);
  const Story& story = history_.stories.at(uid);
  const bool refused = ended && !story.terminal;
  if (refused && !LacksRoom(*entry->pod)) return "is refused though there is room";
  const auto sandboxes = node_.runtime.SandboxesOf(uid);
  // It was let in while its driver was away, and waits for what others hold.
  const auto is_short = [&](const auto& scenario) { return scenario->LacksRoom(*entry->pod); };
  if (!ended && std::ranges::none_of(sandboxes, &FakeSandbox::ready) && std::ranges::any_of(scenarios_, is_short))
    return "";
  if (story.owed_life && !refused && !story.ended_by_node && !history_.IsOverdue(story)) {
    return "was not restarted, though that was acknowledged";
  }
  if (ended && !entry->finished) return "has ended and is not released";

  if (std::ranges::count_if(sandboxes, &FakeSandbox::ready) != (ended ? 0 : 1))
    return "has the wrong number of sandboxes";
  if (node_.runtime.ContainersOf(uid).size() > 2 * spec.containers.size()) return "keeps too many old instances";
  bool app_runs = false;
  for (const Container& container : spec.containers) {
    const FakeContainer* alive = node_.runtime.FindAlive(uid, container.name);
    const ContainerStatus& status = *entry->status.FindContainer(container.name);
    const bool may_rest = MayStayExited(container, status, spec.restart_policy);
    const ContainerRun* last = history_.LastRun(story, container);
    const bool may_end = container.role == ContainerRole::kRegular && spec.restart_policy == RestartPolicy::kOnFailure;
    const bool unknown = last != nullptr && last->code_lost &&
                         (may_end || (container.role == ContainerRole::kInit && last->record_lost));
    if (alive == nullptr && (ended || may_rest || unknown)) continue;
    if (ended || alive == nullptr || !status.ready || BareId(status.container_id) != alive->id)
      return container.name + " is not as it should be";
    if (alive->config.user_image != container.image) return container.name + " runs an old image";
    app_runs |= container.role == ContainerRole::kRegular;
  }
  return ended || app_runs ? "" : "should have ended";
}

std::string Simulation::UnsettledStop(const PodView& view) const {
  if (!history_.maintenance.contains(view.pod->manifest_name)) return "is stopped unasked";
  if (IsTerminal(view.status->phase)) return "is stopped, and shown as finished";
  const auto alive = [](const auto* held) { return held->process.alive; };
  const bool runs = std::ranges::any_of(node_.runtime.ContainersOf(view.pod->uid), alive) ||
                    std::ranges::any_of(node_.runtime.SandboxesOf(view.pod->uid), alive);
  return runs ? "is shown as stopped, and runs" : "";
}

bool Simulation::LacksRoom(const Pod& pod) const {
  if (std::ranges::any_of(scenarios_, [&](const auto& scenario) { return scenario->LacksRoom(pod); })) return true;
  int64_t millicores = MillicoresOf(pod);
  for (const auto& [uid, entry] : node_.agent->statuses.entries()) {
    if (entry.pod->name == pod.name || IsTerminal(entry.status.phase)) continue;
    if (HasHostPorts(pod) && HasHostPorts(*entry.pod)) return true;
    millicores += MillicoresOf(*entry.pod);
  }
  return MillicoresOf(pod) > 0 && millicores > AmountOf(node_.facts.allocatable, "cpu").MilliValue();
}

std::string Simulation::Leftovers(const std::set<PodUid>& wanted) const {
  for (const auto& [id, sandbox] : node_.runtime.sandboxes()) {
    if (!wanted.contains(sandbox.config.metadata.uid)) return "a sandbox is left over";
  }
  for (const auto& [uid, folder] : node_.host.folders) {
    if (!wanted.contains(uid)) return fmt::format("({:.8}) has left its folder", uid.value);
  }
  if (node_.agent->core.Uids().size() != wanted.size()) return "a worker is left over";
  if (node_.agent->statuses.entries().size() != wanted.size()) return "a status is left over";
  const auto records = std::ranges::count_if(node_.disk->files, [](const auto& file) {
    return file.first.starts_with("pods/") && file.first.ends_with(".ckpt");
  });
  return std::cmp_greater(records, wanted.size()) ? "a checkpoint is left over" : "";
}

}  // namespace podloop
