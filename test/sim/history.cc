#include "test/sim/history.h"

#include <algorithm>

#include "api/pod_facts.h"
#include "api/resource_names.h"

namespace podloop {
namespace {

// Several writes on the slowest simulated disk.
constexpr Duration kTimeToStore = 500ms;

PodUid OwnerOf(std::string_view path) {
  if (!path.starts_with("pods/") || !path.ends_with(".ckpt")) return {};
  return PodUid(std::string(path.substr(5, path.size() - 10)));
}

void Pause(Story& story, const SandboxId& sandbox, Seconds given) {
  Seconds& grace = story.paused.emplace(sandbox, given).first->second;
  grace = std::min(grace, given);
}

}  // namespace

bool IsPreStop(const ProbeRequest& request) {
  return request.container->pre_stop && request.handler == &*request.container->pre_stop;
}

int LifeOf(const StringMap& labels) { return std::stoi(labels.find(cri::kLifeLabel)->second); }

int64_t MillicoresOf(const Pod& pod) { return AmountOf(TotalRequests(pod.spec), "cpu").MilliValue(); }

void History::Wanted(const PodPtr& pod) {
  Story& story =
      stories.try_emplace(pod->uid, Story{.since = now(), .least_grace = pod->spec.termination_grace}).first->second;
  story.pod = pod;
  if (std::exchange(story.wanted, true)) return;
  story.met_closed_node |= node_.facts.shutting_down || node_.facts.pressure.disk;
  NotePreemptions();
  if (!pod->IsStatic()) return;
  for (auto& [uid, other] : stories) {
    if (uid != pod->uid && other.pod->name == pod->name) Dropped(uid);
  }
}

bool AsksForDevices(const Pod& pod) {
  return std::ranges::any_of(TotalRequests(pod.spec),
                             [](const auto& entry) { return IsExtendedResource(entry.first); });
}

void History::NotePreemptions() {
  const auto takes_devices = [](const auto& entry) {
    return entry.second.wanted && entry.second.pod->IsStatic() && AsksForDevices(*entry.second.pod);
  };
  if (std::ranges::any_of(stories, takes_devices)) {
    for (auto& [uid, story] : stories) story.ended_by_node |= !story.pod->IsStatic() && AsksForDevices(*story.pod);
  }
  int64_t asked = 0;
  bool static_asks = false;
  for (const auto& [uid, story] : stories) {
    if (!story.wanted && story.pod->IsStatic()) continue;
    asked += MillicoresOf(*story.pod);
    static_asks |= story.pod->IsStatic() && MillicoresOf(*story.pod) > 0;
  }
  if (!static_asks || asked <= AmountOf(node_.facts.allocatable, "cpu").MilliValue()) return;
  for (auto& [uid, story] : stories) story.ended_by_node |= !story.pod->IsStatic() && MillicoresOf(*story.pod) > 0;
}

void History::Dropped(const PodUid& uid, std::optional<Seconds> grace) {
  Story& story = stories.at(uid);
  story.least_grace = std::min(story.least_grace, grace.value_or(story.least_grace));
  if (!std::exchange(story.wanted, false)) return;
  story.dropped = now();
  story.owed_life.reset();
  if (story.pod->IsStatic()) story.permits.push_back(now());
}

void History::DroppedAllBut(Source source, const std::vector<PodPtr>& pods) {
  for (const auto& [uid, story] : stories) {
    if (story.pod->source == source && std::ranges::count(pods, uid, &Pod::uid) == 0) Dropped(uid);
  }
}

void History::ImageChanged(const PodUid& uid, const std::string& container, const std::string& image) {
  Story& story = stories.at(uid);
  auto changed = std::make_shared<Pod>(*story.pod);
  std::ranges::find(changed->spec.containers, container, &Container::name)->image = image;
  story.pod = changed;
  if (const auto last = story.last_runs.find(container); last != story.last_runs.end()) {
    runs.at(last->second).image_changed |= !runs.at(last->second).ended || runs.at(last->second).signalled;
  }
}

void History::EndedByNode(const PodUid& uid, Seconds grace) {
  Story& story = stories.at(uid);
  story.ended_by_node = true;
  story.least_grace = std::min(story.least_grace, grace);
}

void History::Paused(const PodUid& uid, Seconds grace) {
  Story& story = stories.at(uid);
  story.pausing = grace;
  for (const FakeSandbox* sandbox : node_.runtime.SandboxesOf(uid)) Pause(story, sandbox->id, grace);
}

void History::Evicted(const PodUid& uid, Seconds grace) {
  Story& story = stories.at(uid);
  story.may_lose_volumes = true;
  story.return_lost = false;
  if (!story.pod->IsStatic() || story.pod->spec.restart_policy == RestartPolicy::kNever) return EndedByNode(uid, grace);
  story.evicting = std::min(grace, story.evicting.value_or(grace));
  for (const FakeSandbox* sandbox : node_.runtime.SandboxesOf(uid)) Pause(story, sandbox->id, grace);
}

void History::StopAsked(const std::string& name) {
  maintenance.try_emplace(name);
  for (auto& [uid, story] : stories) {
    if (story.pod->manifest_name != name) continue;
    for (const FakeSandbox* sandbox : node_.runtime.SandboxesOf(uid)) story.halted.insert(sandbox->id);
    // The runtime may have forgotten them.
    for (const auto& [container, id] : story.last_runs) story.halted.insert(runs.at(id).sandbox);
  }
}

int History::DoubtStop(const std::string& name) {
  ++orders_;
  if (const auto found = maintenance.find(name); found != maintenance.end()) found->second = {orders_};
  return orders_;
}

void History::StopAcknowledged(const std::string& name, int order) {
  if (const auto found = maintenance.find(name); found != maintenance.end())
    found->second.sure |= found->second.last_order == order;
}

void History::EndStop(const std::string& name, int order) {
  std::erase_if(maintenance,
                [&](const auto& entry) { return entry.first == name && entry.second.last_order == order; });
}

void History::DoubtAllStops() {
  for (const auto& [name, stop] : maintenance) DoubtStop(name);
}

bool History::MustStayStopped(const Pod& pod) const {
  const auto found = maintenance.find(pod.manifest_name);
  return found != maintenance.end() && found->second.sure;
}

void History::NodeTurnsPodsAway() {
  for (auto& [uid, story] : stories) story.met_closed_node = true;
}

void History::ClockStepped(Duration step) {
  for (auto& [uid, story] : stories) (step > 0s ? story.clock_gained : story.clock_lost) += abs(step);
  LoseOrderOfExits();
}

// Without the kernel's word, only the wall clock can show that an exit came before the intent to stop it.
void History::LoseOrderOfExits() {
  if (node_.runtime.has_pidfds) return;
  for (auto& [id, run] : runs) {
    // The disk may have the intent, and not the exit that was then found to have come first.
    const std::optional<TimePoint>& failing = stories.at(run.pod->uid).writes_fail_since;
    const bool only_intent_stored = run.grace_began && failing && run.end_shown >= *failing - kTimeToStore;
    run.raced_stop |= run.DidItsWork() && (!run.end_shown || only_intent_stored);
  }
}

void History::RecordWritten(const std::string& path, bool stored) {
  const auto story = stories.find(OwnerOf(path));
  if (story == stories.end()) return;
  std::optional<TimePoint>& since = story->second.writes_fail_since;
  since = stored ? std::nullopt : std::optional(since.value_or(now()));
}

void History::RecordTorn(const std::string& path) {
  const auto story = stories.find(OwnerOf(path));
  if (story == stories.end()) return;
  DoubtStop(story->second.pod->manifest_name);
  story->second.writes_fail_since = TimePoint();
  LoseRecord(story->second, TimePoint());
  // With no sandbox left to say otherwise, the pod's lives are counted from the first again.
  if (node_.runtime.SandboxesOf(story->first).empty()) story->second.sandbox_life = -1;
}

void History::LoseRecord(Story& story, TimePoint since) {
  story.end_lost |= story.terminal_since >= since;
  story.record_lost = true;
  story.return_lost |= story.returned >= since;
  story.owed_life.reset();
  story.counts_anew = true;
  story.unrecorded_sandboxes = story.stopped_sandboxes;
  for (const auto& [name, id] : story.last_runs) {
    ContainerRun& run = runs.at(id);
    run.record_lost |= run.end_shown.value_or(now()) >= since;
    run.stop_lost |= run.grace_began && !run.signalled && !run.ended;
    run.start_lost |= run.start_shown.value_or(now()) >= since;
  }
}

void History::AgentKilled(bool runtime_wiped) {
  for (auto& [uid, story] : stories) {
    if (story.writes_fail_since) LoseRecord(story, *story.writes_fail_since - kTimeToStore);
    story.outlived_an_agent = true;
    story.old_status_lingers = false;
    story.pausing.reset();
    story.evicting.reset();
    story.met_closed_node |= node_.facts.pressure.disk;
    story.shown_since.reset();
    // The number of a life that was never on disk is free again.
    if (runtime_wiped) story.sandbox_life = -1;
    story.count_unstored |= now() - story.count_raised < kTimeToStore;
    for (const auto& [name, id] : story.last_runs) {
      ContainerRun& run = runs.at(id);
      run.failures.clear();
      const auto container = node_.runtime.containers().find(id);
      run.orphan |= container != node_.runtime.containers().end() && container->second.starting;
      run.unready_unstored |= !run.readiness_passes && now() - run.readiness_since < kTimeToStore;
      for (auto* shown : {&run.start_shown, &run.end_shown}) {
        if (*shown && now() - **shown < kTimeToStore) shown->reset();
      }
      run.start_wiped |= runtime_wiped && !run.start_shown;
      run.end_wiped |= runtime_wiped && run.exit_code == 0 && !run.end_shown;
    }
  }
}

void History::FolderRemoved(const PodUid& uid) {
  Story& story = stories.at(uid);
  story = {.pod = story.pod,
           .since = now(),
           .dropped = story.wanted ? std::nullopt : story.dropped,
           .wanted = story.wanted,
           .least_grace = story.pod->spec.termination_grace,
           .ended_by_node = story.ended_by_node && !story.pod->IsStatic(),
           .met_closed_node = story.met_closed_node,
           .follows_removal = true,
           .old_status_lingers = node_.agent->statuses.Find(uid) != nullptr,
           .writes_fail_since = story.writes_fail_since};
}

void History::Called(const FakeCall& call) {
  if (call.operation == Operation::kCreateContainer) stories.at(call.pod).created[call.target] = now();
  if (call.operation == Operation::kStopSandbox && !call.pod.empty())
    stories.at(call.pod).stopped_sandboxes.emplace(call.target);
  if (call.operation != Operation::kStopContainer) return;
  if (const auto run = runs.find(ContainerId(call.target)); run != runs.end() && !run->second.grace_began) {
    run->second.grace_began = now();
  }
}

void History::EnterLife(Story& story, const FakeContainer& container) const {
  const int life = LifeOf(container.config.labels);
  if (story.IsNewLife(life)) {
    story.life = std::max(life, story.life.value_or(0));
    story.last_runs.clear();
    story.cannot_start.clear();
  }
  story.latest_life = life;
  // What was asked for before this container was made has been either done or lost with an agent.
  const TimePoint created = story.created[container.config.name];
  std::erase_if(story.permits, [&](TimePoint asked) { return asked < created; });
  if (story.wanted && story.dropped < created) story.dropped.reset();
}

void History::Changed(const FakeChange& change) {
  using enum FakeChange::Kind;
  Story& story = stories.at(change.sandbox.config.metadata.uid);
  if (change.container == nullptr) {
    if (change.kind == kExited && !story.stopped_sandboxes.contains(change.sandbox.id))
      story.broken_sandboxes.insert(change.sandbox.id);
    if (change.kind != kStarted) return;
    if (std::exchange(story.counts_anew, false)) story.sandbox_life = -1;
    story.sandbox_life = std::max(story.sandbox_life, LifeOf(change.sandbox.config.labels));
    if (story.owed_life < story.sandbox_life) story.owed_life.reset();
    story.needs_room = false;
    if (!node_.facts.shutting_down && !node_.facts.pressure.disk) story.met_closed_node = false;
    if (maintenance.contains(story.pod->manifest_name)) story.halted.insert(change.sandbox.id);
    if (story.pausing) Pause(story, change.sandbox.id, *story.pausing);
    if (story.evicting) Pause(story, change.sandbox.id, *story.evicting);
    return;
  }
  const FakeContainer& container = *change.container;
  if (change.kind == kStartFailed) {
    EnterLife(story, container);
    story.cannot_start.insert(container.config.name);
    if (const auto last = story.last_runs.find(container.config.name); last != story.last_runs.end())
      runs.at(last->second).repeat_failed = true;
  } else if (change.kind == kStarted) {
    EnterLife(story, container);
    const Container* spec = story.pod->FindContainer(container.config.name);
    runs[container.id] = {
        .spec = spec,
        .pod = story.pod,
        .sandbox = container.sandbox,
        .life = LifeOf(container.config.labels),
        .began = now(),
        .image_changed = spec->image != container.config.user_image,
        .post_start_passed = !spec->post_start,
        .startup_passed = !spec->startup,
        .readiness_passes = !spec->readiness,
        .orphan = std::ranges::count(node_.runtime.awaited_changes(), container.id.value, &FakeCall::target) == 0};
    story.last_runs[spec->name] = container.id;
    if (story.may_lose_volumes && !story.ended_by_node && !story.paused.contains(container.sandbox)) {
      story.may_lose_volumes = false;
      story.returned = now();
    }
  } else if (change.kind == kStopAsked) {
    runs.at(container.id).signalled = true;
  } else if (change.kind == kExited) {
    ContainerRun& run = runs.at(container.id);
    run.raced_stop = !run.signalled && container.exit_code == 0 && HasCauseToStop(story, run);
    run.ended = now();
    run.exit_code = container.exit_code;
  }
}

void History::Probed(const ProbeRequest& request, ProbeKind kind, bool passed) {
  ContainerRun& run = runs.at(request.id);
  int& failures = run.failures[kind];
  failures = passed ? 0 : failures + 1;
  const bool fails = failures >= ProbeOf(*request.container, kind)->failure_threshold;
  if (kind != ProbeKind::kReadiness) {
    run.accused |= fails && !run.ended;
    run.startup_passed |= passed && kind == ProbeKind::kStartup;
  } else if ((passed || fails) && std::exchange(run.readiness_passes, passed) != passed) {
    run.readiness_since = now();
    run.unready_unstored = false;
  }
}

void History::HookBegan(const ProbeRequest& request) {
  ContainerRun& run = runs.at(request.id);
  if (IsPreStop(request) && !run.grace_began) run.grace_began = now();
}

void History::HookEnded(const ProbeRequest& request, bool passed) {
  ContainerRun& run = runs.at(request.id);
  if (IsPreStop(request)) return;
  run.post_start_passed |= passed;
  run.accused |= !passed && !run.ended;
}

const ContainerRun* History::LastRun(const Story& story, const Container& container) const {
  const auto last = story.last_runs.find(container.name);
  return last != story.last_runs.end() ? &runs.at(last->second) : nullptr;
}

bool History::WorkedInResumedLife(const Story& story, const Container& container) const {
  const auto resumed = [&](const ContainerRun& run) {
    const auto same_life = [&](const auto& last) { return runs.at(last.second).life == run.life; };
    return run.life < story.life && std::ranges::any_of(story.last_runs, same_life);
  };
  return std::ranges::any_of(runs, [&](const auto& entry) {
    const ContainerRun& run = entry.second;
    return run.pod->uid == story.pod->uid && run.began >= story.since && run.spec->name == container.name &&
           run.DidItsWork() && resumed(run);
  });
}

bool History::IsOverdue(const Story& story) const {
  // A new agent may have only the wall clock to go by, and the API server's has whole seconds.
  const Duration allowance = story.outlived_an_agent ? story.clock_gained + 1s : 0s;
  const auto& limit = story.pod->spec.active_deadline;
  return limit && now() + allowance >= story.since + *limit;
}

bool History::IsOver(const Story& story) const {
  const RestartPolicy policy = story.pod->spec.restart_policy;
  if (policy == RestartPolicy::kAlways) return false;
  bool app_ended = true;
  for (const Container& container : story.pod->spec.containers) {
    const ContainerRun* run = LastRun(story, container);
    const bool tried = story.cannot_start.contains(container.name) || (run != nullptr && run->ended);
    const bool rests = (policy == RestartPolicy::kNever && tried) || (run != nullptr && run->code_lost);
    const bool worked = run != nullptr && run->DidItsWork();
    // A new sandbox needs its init containers' work again.
    if (container.role == ContainerRole::kInit && rests && (!worked || run->code_lost || run->repeat_failed))
      return true;
    if (container.role == ContainerRole::kRegular) app_ended &= rests || worked;
  }
  return app_ended;
}

bool History::IsSandboxAlive(const SandboxId& id) const {
  const auto sandbox = node_.runtime.sandboxes().find(id);
  return sandbox != node_.runtime.sandboxes().end() && sandbox->second.process.alive;
}

bool History::HasCauseToStop(const Story& story, const ContainerRun& run) const {
  if (run.accused || run.image_changed || !IsSandboxAlive(run.sandbox) || story.paused.contains(run.sandbox))
    return true;
  if (story.dropped || !story.permits.empty() || run.life < story.life || story.ended_by_node) return true;
  return story.halted.contains(run.sandbox) || IsOverdue(story) || IsOver(story);
}

}  // namespace podloop
