#pragma once

#include <map>
#include <set>

#include "test/simnode/sim_node.h"

namespace podloop {

// Watches what really happens to processes, volumes and statuses, and notes the first thing that must never happen.
// It judges from the pods' specs and the simulation's own knowledge, never from the agent's reasoning.
class Referee {
 public:
  explicit Referee(SimNode& node) : node_(node) {}

  // What the sources ask for.
  void Wanted(const PodPtr& pod);
  void Dropped(const PodUid& uid);
  void DroppedAllBut(Source source, const std::vector<PodPtr>& pods);
  void RestartAsked(const PodUid& uid) { lives_.at(uid).restart_asked = true; }
  void ImageChanged(const PodUid& uid);
  // `lost_writes`: checkpoints that the agent meant to store are not on the disk.
  void AgentKilled(bool lost_writes, bool runtime_wiped);

  // Across a reboot, an active deadline can only be judged by the wall clock.
  void ClockStepped() { clock_stepped_ = true; }

  void Saw(const FakeChange& change);
  void SawCall(const FakeCall& call);
  void SawProbe(const ProbeRequest& request, ProbeKind kind, bool passed);
  void SawFailedPostStart(const ContainerId& id) { runs_[id].doomed = true; }
  void SawEvent(const Pod& pod, const Event& event);
  void SawStatus(const StatusManager::Entry& entry);
  void SawDeletion(const PodUid& uid, bool whole);

  void Expect(bool holds, const Pod* pod, std::string_view rule);
  const std::string& violation() const { return violation_; }

 private:
  // One uid, from when it is wanted until its folder is removed.
  struct Life {
    PodPtr pod;
    bool wanted = false;
    bool dropped = false;  // It has been unwanted, so its removal may be under way.
    bool follows_removal = false;
    bool restart_asked = false;
    bool image_changed = false;
    bool forgotten = false;  // Its checkpoint may be behind.
    bool wiped = false;
    bool half_removed = false;
    std::optional<Phase> terminal;
    bool ended_by_node = false;
    TimePoint since;
    std::map<std::string, int> restart_counts;
    std::map<std::string, ContainerId> last_runs;
  };
  struct Run {
    bool doomed = false;  // A probe, a hook or the operator has given cause to stop it.
    bool asked_to_stop = false;
    bool done = false;      // It has exited for good.
    bool reported = false;  // A status has shown its end.
    std::optional<TimePoint> grace_began;
    std::map<ProbeKind, int> failures;
  };

  void CheckStart(Life& life, const FakeContainer& container);
  void CheckStop(const Life& life, const FakeContainer& container, Operation by);
  void NoteExit(const Life& life, const FakeContainer& container);
  bool IsOver(const Life& life);
  // Nothing is left from which the agent could know the pod's past.
  static bool PastIsLost(const Life& life);

  SimNode& node_;
  std::map<PodUid, Life> lives_;
  std::map<ContainerId, Run> runs_;
  std::map<SandboxId, std::set<std::string>> passed_;  // The init containers that have done their part in it.
  TimePoint last_kill_;
  bool clock_stepped_ = false;
  std::map<SandboxId, std::set<std::string>> cut_short_;  // Those that exited with 0 on being stopped.
  std::string violation_;
};

}  // namespace podloop
