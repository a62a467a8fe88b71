// What the worker tells others of its pod: the status, the checkpoint, events and the debug view.

#include <algorithm>

#include "agent/core/pod_worker.h"
#include "status/pod_status_builder.h"

namespace podloop {
namespace {

constexpr Duration kFirstSaveDelay = 250ms;

// Pulls report their own events.
bool IsImageTrouble(std::string_view reason) {
  return reason.find("Image") != std::string_view::npos || reason == "RegistryUnavailable" ||
         reason == "SignatureValidationFailed";
}

}  // namespace

void PodWorker::Publish() {
  // A pod of which only the name is known has no status to give.
  if (pod_->spec.containers.empty()) return;
  const StatusManager::Entry* last = context_.status.Find(pod_->uid);
  const bool was_pending = last != nullptr && last->status.phase == Phase::kPending;
  PodHealth health = context_.probes.HealthOf(pod_->uid);
  std::erase_if(health, [&](const auto& entry) { return !context_.pleg.IsRunning(pod_->uid, entry.first); });
  StatusFacts facts{*pod_, observed_, health, context_.monitor.health().version.runtime_name, context_.node.ips};
  facts.last = last != nullptr ? &last->status : earlier_status_.get();
  facts.ended = ended_;
  for (const Instance& instance : observed_.instances) {
    if (memory_.IsSuperseded(instance)) facts.superseded.insert(instance.id);
  }
  const Obstacle* whole = obstacles_.Find(Obstacles::kWholePod);
  const bool named = whole != nullptr && (whole->reason == "UnsupportedField" || whole->reason == "DeviceNotFound");
  for (const Container& container : pod_->spec.containers) {
    if (const Obstacle* own = obstacles_.Find(container.name)) {
      facts.held[container.name] = {own->reason, own->message};
    } else if (whole != nullptr && observed_.Newest(container.name) == nullptr) {
      facts.held[container.name] = {named ? whole->reason : "", whole->message};
    }
  }
  if (const std::optional<Verdict>& verdict = refusal_ ? refusal_ : memory_.verdict; verdict && ended_) {
    facts.reason = verdict->reason;
    facts.message = verdict->message;
  } else if (named && !ended_) {
    facts.reason = whole->reason;
    facts.message = whole->message;
  }
  PodStatus status = BuildPodStatus(facts);
  if (was_pending && status.phase == Phase::kRunning)
    context_.metrics.pod_starts.Observe(context_.loop.Now() - seen_at_);
  context_.status.SetPodStatus(pod_, std::move(status), earlier_status_.get());
  earlier_status_.reset();
}

void PodWorker::Save() {
  const StatusManager::Entry* entry = context_.status.Find(pod_->uid);
  // Until something has run there is nothing to lose; and a refusal is thought over at each start.
  const bool has_past = entry != nullptr && (has_history() || memory_.verdict || memory_.replace_sandboxes_below > 0);
  if (refusal_ || removed_ || (!has_past && memory_.condemned_sandbox.empty())) return;
  if (entry == nullptr) return context_.records.Save(*pod_, PodStatus(), memory_);
  if (const TimePoint due = FirstSaveTime(entry->status); context_.loop.Now() < due) return late_save_.StartAt(due);
  late_save_.Stop();
  context_.records.Save(*pod_, entry->status, memory_);
}

// A simple pod that has only just started is mostly Ready a moment later, and one write then does for both. Until
// then its record would say nothing that the runtime does not.
TimePoint PodWorker::FirstSaveTime(const PodStatus& status) const {
  if (observed_.instances.size() != 1 || pod_->spec.containers.size() != 1) return {};
  const Instance& only = observed_.instances.front();
  const bool can_wait = only.attempt == 0 && pod_->spec.restart_policy == RestartPolicy::kAlways && !IsEnding() &&
                        !memory_.IsSuperseded(only) && memory_.condemned_sandbox.empty() && !status.IsReady();
  return can_wait ? memory_.Of(only.name).since + kFirstSaveDelay : TimePoint();
}

// A full disk must not keep a pod from being stopped, so a failure changes nothing.
Task<> PodWorker::Flush() { std::ignore = co_await context_.records.Flush(pod_->uid); }

void PodWorker::Report(std::string_view who, const Error& error) {
  if (error.code == Code::kUnavailable) context_.monitor.CheckSoon();
  if (!obstacles_.Failed(who, error, context_.loop.Now()) || IsImageTrouble(error.reason) ||
      error.reason == "PostStartHookError")
    return;
  const bool whole = who == Obstacles::kWholePod;
  context_.Record(*pod_, Event::Kind::kWarning, whole ? error.reason : "Failed",
                  (whole ? "" : "Error: ") + error.message, std::string(who));
}

PodView PodWorker::View() const {
  const StatusManager::Entry* entry = context_.status.Find(pod_->uid);
  PodView view{.pod = pod_,
               .wanted = !memory_.removing,
               .stage = stage_,
               .status = entry != nullptr ? &entry->status : nullptr,
               .observed = &observed_,
               .activity = actions_.activity(),
               .container_obstacles = obstacles_.OfContainers()};
  if (const Obstacle* whole = obstacles_.Find(Obstacles::kWholePod)) view.obstacle = *whole;
  for (auto& [name, obstacle] : view.container_obstacles) {
    if (const auto pull = context_.images.RetryAt(pod_->uid, pod_->FindContainer(name)->image))
      obstacle.retry_at = pull;
  }
  return view;
}

}  // namespace podloop
