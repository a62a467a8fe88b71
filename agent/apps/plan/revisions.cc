#include "agent/apps/plan/revisions.h"

namespace podloop::apps {
namespace {

using Outcome = AppRevision::Outcome;

constexpr size_t kKeptRevisions = 10;

void EndRevision(AppState& state, int number, Outcome outcome, std::string cause = "") {
  if (number == 0 || state.At(number).outcome != Outcome::kOpen) return;
  state.At(number).outcome = outcome;
  state.At(number).cause = std::move(cause);
}

// The failed release may have pulled something else under a tag, and a registry may do so yet.
StringMap ImagesToGoBackTo(AppState& state, const Blueprint& whole) {
  const StringMap& then = state.clearances[state.whole].image_ids;
  const StringMap& now = state.clearances[state.running].image_ids;
  StringMap pins = state.clearances[state.whole].pinned_images;
  for (const Workload& workload : whole.spec().workloads) {
    for (const Container& container : workload.pod->spec.containers) {
      const auto id = then.find(container.image);
      if (id == then.end()) continue;
      const bool moved = now.contains(id->first) && now.at(id->first) != id->second;
      if (moved || container.pull_policy == PullPolicy::kAlways) pins.insert(*id);
    }
  }
  return pins;
}

int LastReadyBefore(const AppState& state) {
  const AppRevision* whole = state.Find(state.whole);
  if (whole == nullptr) return 0;
  // One rollback after another goes further back.
  const int limit = whole->restores != 0 ? whole->restores : whole->number;
  int found = 0;
  for (const AppRevision& revision : state.revisions) {
    if (revision.number < limit && revision.outcome == Outcome::kReady) found = revision.number;
  }
  return found;
}

}  // namespace

int Propose(AppState& state, WallTime now, int restores) {
  CallOff(state, Outcome::kSuperseded);
  state.next = state.revisions.empty() ? 1 : state.revisions.back().number + 1;
  state.revisions.push_back({.number = state.next, .restores = restores, .created_at = now});
  return state.next;
}

int ProposeFolder(AppState& state, const Blueprints& blueprints, const std::string& hash, WallTime now) {
  state.folder_hash = hash;
  const auto stands_for_it = [&](int number) {
    return number != 0 && blueprints.at(number)->spec().hash == hash && state.At(number).outcome != Outcome::kFailed;
  };
  if (stands_for_it(state.next)) {
    state.folder_revision = state.next;
  } else if (stands_for_it(state.running)) {
    CallOff(state, Outcome::kSuperseded);
    state.folder_revision = state.running;
  } else {
    return state.folder_revision = Propose(state, now);
  }
  return 0;
}

void Activate(AppState& state) {
  EndRevision(state, state.running, Outcome::kSuperseded);
  state.running = std::exchange(state.next, 0);
  state.going_back = false;
  state.pinned_images = state.clearances[state.running].pinned_images;
}

void Complete(AppState& state, WallTime now) {
  AppRevision& revision = state.At(state.running);
  if (revision.restores != 0 && state.whole != 0) state.At(state.whole).outcome = Outcome::kRolledBack;
  revision.outcome = Outcome::kReady;
  revision.ready_at = now;
  revision.cause.clear();
  revision.evidence.clear();
  state.whole = state.running;
  state.starts_strays = false;
  if (state.first_whole == 0) state.first_whole = state.whole;
}

void CallOff(AppState& state, Outcome outcome, std::string cause) {
  EndRevision(state, std::exchange(state.next, 0), outcome, std::move(cause));
}

void GoBack(AppState& state, const Blueprints& blueprints, Outcome outcome, std::string cause) {
  EndRevision(state, state.running, outcome, std::move(cause));
  if (state.whole == 0) return;
  state.pinned_images = ImagesToGoBackTo(state, *blueprints.at(state.whole));
  state.running = state.whole;
  state.going_back = true;
}

int RollbackTarget(const AppState& state) {
  if (state.running != state.whole) return state.whole;
  return state.next != 0 ? state.running : LastReadyBefore(state);
}

void TrimHistory(AppState& state) {
  if (state.revisions.size() <= kKeptRevisions) return;
  std::set<int> kept = state.RevisionsInUse();
  kept.insert({state.folder_revision, LastReadyBefore(state)});
  const int oldest = state.revisions[state.revisions.size() - kKeptRevisions].number;
  std::erase_if(state.revisions, [&](const AppRevision& revision) {
    return revision.number < oldest && !kept.contains(revision.number);
  });
  std::erase_if(state.clearances, [&](const auto& entry) { return state.Find(entry.first) == nullptr; });
}

void ForgetRevisions(AppState& state, const std::set<int>& lost) {
  if (lost.empty()) return;
  const auto is_lost = [&](const AppPod& pod) { return lost.contains(pod.revision); };
  for (JobRun& run : state.runs) {
    // It then asks for the same pods again.
    for (const AppPod& pod : state.pods) {
      if (pod.run == run.id && pod.IsActive() && is_lost(pod)) run.next_serial = std::min(run.next_serial, pod.serial);
    }
    if (run.scheduled && run.IsOpen() && lost.contains(run.revision)) {
      run.state = JobRun::State::kFailed;
      run.cause = "its revision could not be read";
    }
  }
  const bool spares_pods = state.pods.remove_if(is_lost) > 0 || lost.contains(state.running);
  for (int* number : {&state.next, &state.running}) {
    if (lost.contains(*number)) EndRevision(state, std::exchange(*number, 0), Outcome::kSuperseded);
  }
  // With no whole revision, pods that nobody asks for are spared.
  if (spares_pods || lost.contains(state.whole)) state.whole = 0;
  state.going_back &= state.whole != 0;
  state.folder_hash.clear();
}

}  // namespace podloop::apps
