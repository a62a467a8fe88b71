#include "agent/apps/plan/replicas.h"

#include <fmt/format.h>

#include <ranges>

#include "agent/apps/plan/names.h"

namespace podloop::apps {
namespace {

// A container with no readiness probe is Ready as soon as it runs, even if it is about to crash.
constexpr Duration kUnprobedProof = 3s;
constexpr Duration kEndedPodPause = 10s;

bool IsProbed(const PodSpec& spec) {
  return std::ranges::all_of(spec.containers, [](const Container& container) {
    return container.role != ContainerRole::kRegular || container.readiness.has_value();
  });
}

std::set<std::string> ExclusiveNeeds(const Workload& workload) {
  std::set<std::string> needs = ClaimsOf(workload);
  for (const Container& container : workload.pod->spec.containers) {
    for (const ContainerPort& port : container.ports) {
      if (port.host_port != 0) needs.insert(fmt::format("{}:{}", static_cast<int>(port.protocol), port.host_port));
    }
  }
  return needs;
}

bool IsDropped(Turn& turn, const AppPod& pod) {
  if (!pod.run.empty()) return false;
  const Workload* wanted = turn.BlueprintOf(turn.state().running).Find(pod.workload);
  return wanted == nullptr || wanted->job.has_value();
}

int WantedReplicas(const AppState& state, const Workload& workload) {
  const auto cleared = state.clearances.find(state.running);
  const bool elsewhere = cleared != state.clearances.end() && cleared->second.unscheduled.contains(workload.Title());
  return elsewhere ? 0 : workload.replication.replicas;
}

}  // namespace

Replicas::Replicas(Turn& turn, const Workload& workload)
    : turn_(turn),
      workload_(workload),
      title_(workload.Title()),
      version_(turn.BlueprintOf(turn.state().running).VersionOf(workload)),
      wanted_(WantedReplicas(turn.state(), workload)),
      may_remove_pods_(turn.scene().service_problem.empty() || turn.state().going_back) {
  for (AppPod* pod : turn_.ReplicasOf(title_)) {
    if (pod->leaving) continue;
    const PodFacts& facts = turn_.FactsOf(*pod);
    may_remove_pods_ &= facts.known;
    held_ |= facts.stopped && !pod->parked;
    if (facts.ready && HasStayedReady(*pod)) available_.insert(pod);
    const bool ended = facts.end && turn_.HasLasted("ended " + pod->uid.value, kEndedPodPause);
    // Kubernetes would wait for ever for a StatefulSet's pod of a bad revision.
    const bool hopeless = facts.known && !facts.ready && IsOutdated(*pod) && (IsUnproven(*pod) || pod->parked);
    pod->leaving = ended || hopeless;
    // It was started by itself, ahead of its turn.
    if (facts.ready) Unpark(*pod);
    if (pod->version == version_ && turn_.state().running == turn_.state().whole) pod->revision = turn_.state().whole;
  }
}

Standing Replicas::Finish() const {
  Standing standing{.wanted = wanted_, .held = held_};
  for (const AppPod* pod : turn_.ReplicasOf(title_)) {
    if (pod->leaving) continue;
    const bool outdated = IsOutdated(*pod);
    ++(outdated ? standing.outdated : standing.updated);
    if (IsReady(*pod)) ++standing.ready;
    if (!outdated && IsAvailable(*pod)) ++standing.available;
    standing.proving |= !outdated && IsReady(*pod) && !IsAvailable(*pod);
  }
  return standing;
}

Replicas::Pods Replicas::Select(const std::function<bool(const AppPod&)>& chosen) const {
  Pods pods = turn_.ReplicasOf(title_);
  std::erase_if(pods, [&](const AppPod* pod) { return !chosen(*pod); });
  std::ranges::sort(pods, {}, [](const AppPod* pod) { return std::tie(pod->serial, pod->version); });
  return pods;
}

Replicas::Pods Replicas::Updated() const {
  return Select([this](const AppPod& pod) { return !pod.leaving && !IsOutdated(pod); });
}

Replicas::Pods Replicas::Outdated() const {
  return Select([this](const AppPod& pod) { return !pod.leaving && IsOutdated(pod); });
}

Replicas::Pods Replicas::Leaving() const { return Select(&AppPod::leaving); }

bool Replicas::HasBeenDownFor(const AppPod& pod, Duration span) {
  return !IsReady(pod) && !turn_.FactsOf(pod).stopped && turn_.HasLasted("down " + pod.uid.value, span);
}

bool Replicas::HasStayedReady(const AppPod& pod) {
  const int restarts = turn_.FactsOf(pod).restarts;
  // What has proved itself in an earlier release need not do so again.
  const bool on_trial = pod.revision != turn_.state().whole;
  const Duration proof = !on_trial                                   ? 0s
                         : restarts > 0                              ? kProofAfterCrash
                         : IsProbed(turn_.WorkloadOf(pod).pod->spec) ? 0s
                                                                     : kUnprobedProof;
  const Duration span = std::max(rules().min_ready, proof);
  return span == 0s || turn_.HasLasted(fmt::format("ready {} {}", pod.uid.value, restarts), span);
}

bool Replicas::IsUnproven(const AppPod& pod) const {
  return pod.revision != turn_.state().running && turn_.state().At(pod.revision).ready_at == WallTime();
}

bool Replicas::IsOutdated(const AppPod& pod) const {
  if (pod.version == version_) return false;
  const bool kept =
      workload_.kind == WorkloadKind::kStatefulSet && pod.serial - rules().first_ordinal < rules().partition;
  return !kept || IsUnproven(pod);
}

// A workload that has been renamed must not run beside its old self on one claim, and cannot on one host port.
bool Replicas::MakeWay() {
  if (!ClearStrays()) return false;
  if (Leaving().size() < turn_.ReplicasOf(title_).size()) return true;
  const std::set<std::string> needs = ExclusiveNeeds(workload_);
  if (needs.empty()) return true;
  bool free = true;
  for (AppPod& pod : turn_.state().pods) {
    if (!IsDropped(turn_, pod)) continue;
    const auto is_needed = [&](const std::string& need) { return needs.contains(need); };
    if (std::ranges::none_of(ExclusiveNeeds(turn_.WorkloadOf(pod)), is_needed)) continue;
    pod.leaving = true;
    free = false;
  }
  held_ |= !free;
  return free;
}

// Other strays serve until the app is whole again. These become pods that are leaving.
bool Replicas::ClearStrays() {
  const bool stateful = workload_.kind == WorkloadKind::kStatefulSet;
  if (turn_.state().whole != 0 || stateful || (!rules().recreate && ExclusiveNeeds(workload_).empty())) return true;
  bool free = turn_.scene().strays.has_value();
  if (!free) turn_.WakeIn(500ms);
  for (const Stray& stray : turn_.scene().strays.value_or(std::vector<Stray>())) {
    if (stray.ns != workload_.ns || !IsReplicaName(workload_, stray.name)) continue;
    // One of this version is about to be asked for again.
    const auto is_it = [&](int serial) { return ReplicaName(workload_, version_, serial) == stray.name; };
    if (std::ranges::any_of(std::views::iota(0, wanted_), is_it)) continue;
    turn_.Dismiss(stray, title_);
    free = false;
  }
  const auto is_stray = [](const AppPod* pod) { return pod->version.empty(); };
  free &= std::ranges::none_of(Leaving(), is_stray);
  held_ |= !free;
  return free;
}

bool Replicas::Start(int serial) {
  return turn_.Add({.ns = workload_.ns,
                    .name = ReplicaName(workload_, version_, serial),
                    .workload = title_,
                    .revision = turn_.state().running,
                    .version = version_,
                    .serial = serial,
                    .index = workload_.kind == WorkloadKind::kStatefulSet ? std::optional(serial) : std::nullopt});
}

void Replicas::Unpark(const AppPod& pod) {
  if (pod.parked && turn_.FactsOf(pod).known) turn_.step().to_start.push_back(pod.uid);
}

void ParkReplicas(Turn& turn) {
  for (AppPod& pod : turn.state().pods) {
    if (!pod.run.empty() || pod.leaving) continue;
    const PodFacts& facts = turn.FactsOf(pod);
    pod.parked = true;
    pod.leaving = facts.end.has_value();
    if (facts.known && !facts.stopped && !pod.leaving) turn.step().to_stop.push_back(pod.uid);
  }
}

void RetireDropped(Turn& turn) {
  AppState& state = turn.state();
  for (AppPod& pod : state.pods) {
    // They are the way back until the release is whole.
    const bool way_back = state.running != state.whole && state.At(pod.revision).ready_at != WallTime();
    if (IsDropped(turn, pod) && !way_back) pod.leaving = true;
  }
}

}  // namespace podloop::apps
