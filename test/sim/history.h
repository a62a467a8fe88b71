#pragma once

#include <map>
#include <set>

#include "test/simnode/sim_node.h"

namespace podloop {

// One process of one container.
struct ContainerRun {
  const Container* spec = nullptr;  // Into `pod`.
  PodPtr pod;
  SandboxId sandbox;
  int life = 0;
  TimePoint began;
  std::optional<TimePoint> ended;
  int exit_code = 0;
  bool signalled = false;
  bool withdrawn = false;                // Traffic has been taken off it.
  std::optional<TimePoint> grace_began;  // At its preStop hook, or the first call to stop it.

  bool accused = false;  // A probe or a hook has given cause to stop it.
  bool image_changed = false;
  bool post_start_passed = false;
  bool startup_passed = false;
  bool readiness_passes = false;
  TimePoint readiness_since;
  std::map<ProbeKind, int> failures;
  // When a status first showed these. An agent that dies just afterwards may not have stored them.
  std::optional<TimePoint> start_shown;
  std::optional<TimePoint> end_shown;

  // Grounds for excuses.
  bool record_lost = false;       // An agent died before its end was on disk, the record being torn or unwritable.
  bool start_lost = false;        // Likewise for its start.
  bool stop_lost = false;         // Likewise for the intent behind a stop that had yet to land.
  bool start_wiped = false;       // The runtime forgot it before its start could be on disk.
  bool end_wiped = false;         // Likewise for its end.
  bool unready_unstored = false;  // An agent died before its turning unready could be on disk.
  bool orphan = false;            // Its start ended when nobody waited for the call any more.
  bool raced_stop = false;        // It ended by itself while there was cause to stop it.
  bool repeat_failed = false;     // The next instance could not start.
  bool code_lost = false;

  bool DidItsWork() const { return ended && exit_code == 0 && !signalled; }
  bool HasStarted() const { return post_start_passed && startup_passed; }
};

// One uid, from when it is wanted until its folder is removed.
struct Story {
  PodPtr pod;
  TimePoint since;
  std::optional<TimePoint> dropped;              // Its removal may be under way.
  std::vector<TimePoint> permits;                // Each restart or removal that has been asked for allows one new life.
  std::optional<int> owed_life;                  // An acknowledged restart calls for a life above this.
  std::optional<int> life;                       // The highest.
  int latest_life = 0;                           // Lower than that when a lost record has had the count begin again.
  std::map<std::string, ContainerId> last_runs;  // Of this life.
  std::map<std::string, TimePoint> created;      // When each container was last asked for.
  std::set<std::string> cannot_start;            // In this life.
  int sandbox_life = -1;
  bool counts_anew = false;  // The record was lost, so the next sandbox may be of a lower life.
  bool wanted = false;

  std::optional<Seconds> pausing;
  std::optional<Seconds> evicting;
  std::optional<TimePoint> returned;     // From the last eviction.
  std::map<SandboxId, Seconds> paused;   // With the grace that the shutdown or the eviction gave.
  std::set<SandboxId> broken_sandboxes;  // They died with no call to stop them.
  std::set<SandboxId> stopped_sandboxes;
  std::set<SandboxId> halted;  // They have met a stop for maintenance.
  Seconds least_grace{};
  Duration clock_gained{};
  Duration clock_lost{};
  bool ended_by_node = false;     // It was evicted, could be preempted, or met a shutdown.
  bool met_closed_node = false;   // Under pressure or a shutdown, since it last had to be admitted.
  bool needs_room = true;         // Its next sandbox follows an admission.
  bool may_lose_volumes = false;  // From an eviction until something runs in a later sandbox.
  bool return_lost = false;       // With the record.
  bool outlived_an_agent = false;
  bool follows_removal = false;
  bool old_status_lingers = false;  // From the removal of its folder until that of its status.

  std::optional<TimePoint> shown_since;  // By the agent that runs now.
  std::optional<Phase> terminal;
  std::map<std::string, int> restart_counts;
  std::optional<TimePoint> writes_fail_since;  // Until one succeeds.
  std::set<SandboxId> unrecorded_sandboxes;    // A call to stop them was under way when the record was lost.
  bool end_forgotten = false;  // With its record. The API server may still have that end, which then stands.
  bool refused = false;
  bool record_lost = false;     // Until the next status.
  bool count_unstored = false;  // Likewise.
  bool end_lost = false;        // Likewise.
  TimePoint count_raised;
  TimePoint terminal_since;

  bool IsNewLife(int number) const { return number > life || (number > latest_life && !permits.empty()); }
};

// A manifest that may be under podloopctl stop.
struct Maintenance {
  int last_order = 0;
  bool sure = false;  // The stop was acknowledged, and nothing since could have ended it.
};

// What has really happened: to processes as the runtime saw it, and what users and the machine have asked for. It
// takes nothing from the agent's events, calls or state.
class History {
 public:
  explicit History(SimNode& node) : node_(node) {}

  void Wanted(const PodPtr& pod);
  void Dropped(const PodUid& uid, std::optional<Seconds> grace = {});
  void DroppedAllBut(Source source, const std::vector<PodPtr>& pods);
  void RestartAsked(const PodUid& uid) { stories.at(uid).permits.push_back(now()); }
  void ImageChanged(const PodUid& uid, const std::string& container, const std::string& image);
  void EndedByNode(const PodUid& uid, Seconds grace);
  void Evicted(const PodUid& uid, Seconds grace);
  void Paused(const PodUid& uid, Seconds grace);
  // These four take a manifest's name.
  void StopAsked(const std::string& name);
  // For whatever may end a stop. An acknowledgement counts only with the number of the latest call.
  int DoubtStop(const std::string& name);
  void StopAcknowledged(const std::string& name, int order);
  void EndStop(const std::string& name, int order);
  void DoubtAllStops();
  // For pressure and shutdowns.
  void NodeTurnsPodsAway();
  void ClockStepped(Duration step);
  void LoseOrderOfExits();
  void RecordWritten(const std::string& path, bool stored);
  void RecordTorn(const std::string& path);
  void AgentKilled(bool runtime_wiped);
  void FolderRemoved(const PodUid& uid);

  void Called(const FakeCall& call);
  void Changed(const FakeChange& change);
  void Probed(const ProbeRequest& request, ProbeKind kind, bool passed);
  void HookBegan(const ProbeRequest& request);
  void HookEnded(const ProbeRequest& request, bool passed);

  const ContainerRun* LastRun(const Story& story, const Container& container) const;
  // When neither the record nor the runtime has kept a new life, the one before it goes on, with what it had done.
  bool WorkedInResumedLife(const Story& story, const Container& container) const;
  bool MustStayStopped(const Pod& pod) const;
  bool IsOverdue(const Story& story) const;
  // Whether the app has ended, so that only sidecars can be left.
  bool IsOver(const Story& story) const;
  bool HasCauseToStop(const Story& story, const ContainerRun& run) const;
  bool IsSandboxAlive(const SandboxId& id) const;
  TimePoint now() const { return node_.loop.Now(); }

  std::map<PodUid, Story> stories;
  std::map<ContainerId, ContainerRun> runs;
  std::map<std::string, Maintenance> maintenance;

 private:
  void EnterLife(Story& story, const FakeContainer& container) const;
  // What was shown from `since` on is not on disk.
  void LoseRecord(Story& story, TimePoint since);
  void NotePreemptions();

  SimNode& node_;
  int orders_ = 0;
};

bool IsPreStop(const ProbeRequest& request);
int LifeOf(const StringMap& labels);
int64_t MillicoresOf(const Pod& pod);
bool AsksForDevices(const Pod& pod);

}  // namespace podloop
