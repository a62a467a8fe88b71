#include "agent/apps/plan/turn.h"

#include <fmt/format.h>

#include "base/net/sha256.h"

namespace podloop::apps {

Turn::Turn(AppState state, Timings timings, const Scene& scene)
    : step_{std::move(state), std::move(timings)}, scene_(scene), asked_before_(std::move(step_.timings.since)) {
  step_.timings.since.clear();
  step_.state.pods.remove_if([this](const AppPod& pod) { return pod.leaving && FactsOf(pod).gone; });
  for (AppPod& pod : step_.state.pods) Index(pod);
}

Step Turn::Finish() && {
  // The last trace of a pod can go without a change of any status.
  if (std::ranges::any_of(step_.state.pods, &AppPod::leaving)) WakeIn(500ms);
  // Nor does a status tell that the disk takes writes again.
  if (!step_.to_stop.empty() || !step_.to_start.empty()) WakeIn(1s);
  return std::move(step_);
}

void Turn::Index(AppPod& pod) {
  groups_[pod.run.empty() ? pod.workload : pod.run].push_back(&pod);
  names_[{pod.ns, pod.name}] = &pod;
}

std::vector<AppPod*> Turn::Group(const std::string& key) const {
  const auto found = groups_.find(key);
  return found == groups_.end() ? std::vector<AppPod*>() : found->second;
}

const PodFacts& Turn::FactsOf(const AppPod& pod) const {
  static const PodFacts kUnknown;
  const auto found = scene_.pods.find(pod.uid);
  return found == scene_.pods.end() ? kUnknown : found->second;
}

AppPod* Turn::HolderOf(const std::string& ns, const std::string& name) const {
  const auto found = names_.find({ns, name});
  return found == names_.end() ? nullptr : found->second;
}

// Nothing in it is chance, so an agent that has lost its records asks for the very pods that run.
PodUid Turn::UidFor(const AppPod& pod) const {
  const std::string identity =
      fmt::format("{}\n{}\n{}\n{}\n{}", scene_.app, pod.workload, pod.version, pod.run, pod.serial);
  return PodUid(Sha256Hex(identity).substr(0, 32));
}

bool Turn::Add(AppPod pod) {
  if (AppPod* holder = HolderOf(pod.ns, pod.name)) {
    const bool dropped = holder->run.empty() && holder->workload != pod.workload && state().running != 0 &&
                         BlueprintOf(state().running).Find(holder->workload) == nullptr;
    if (holder->counted || dropped) holder->leaving = true;
    return false;
  }
  pod.uid = UidFor(pod);
  pod.parked = state().starts_strays && pod.run.empty();
  pod.created_at = WholeSeconds(scene_.wall_now);
  for (const Container& container : WorkloadOf(pod).pod->spec.containers) {
    const auto id = state().pinned_images.find(container.image);
    if (id != state().pinned_images.end() && pod.revision != state().next)
      pod.pinned_images[container.name] = id->second;
  }
  Index(state().pods.emplace_back(std::move(pod)));
  return true;
}

void Turn::Dismiss(const Stray& stray, const std::string& title) {
  if (HolderOf(stray.ns, stray.name) != nullptr) return;
  AppPod& pod = state().pods.emplace_back(stray.uid, stray.ns, stray.name, title, state().running);
  pod.leaving = true;
  Index(pod);
}

bool Turn::HasLasted(const std::string& key, Duration span, std::optional<WallTime> began) {
  const auto known = asked_before_.find(key);
  const Duration age = began ? std::max<Duration>(scene_.wall_now - *began, 0s) : 0s;
  const TimePoint first = known != asked_before_.end() ? known->second : scene_.now - age;
  const Duration lasted = scene_.now - step_.timings.since.emplace(key, first).first->second;
  if (lasted < span) WakeIn(std::min<Duration>(span - lasted, 24h));
  return lasted >= span;
}

void Turn::WakeIn(Duration delay) {
  step_.wake_at = std::min(step_.wake_at.value_or(TimePoint::max()), scene_.now + delay);
}

void Turn::Tell(std::string reason, std::string message) {
  step_.notes.push_back({false, std::move(reason), std::move(message)});
}

void Turn::Warn(std::string reason, std::string message) {
  step_.notes.push_back({true, std::move(reason), std::move(message)});
}

}  // namespace podloop::apps
