#pragma once

// All that is stored of an app, but for its revisions' objects. The loop is told only what is on disk here.

#include <list>
#include <set>

#include "agent/apps/interfaces/app_report.h"

namespace podloop::apps {

struct AppPod {
  PodUid uid;
  std::string ns;
  std::string name;
  std::string workload;  // Its title.
  int revision = 0;      // Whose template, ConfigMaps and Secrets it has.
  std::string version;   // Blueprint::VersionOf. Empty for a Job's.
  std::string run;       // JobRun::id. Empty for a replica.
  std::string job;       // JobRun::name
  int serial = 0;        // What tells it from its siblings.
  std::optional<int> index;
  WallTime created_at;
  StringMap pinned_images;  // Ids by container.
  bool counted = false;     // Its end is in its run's figures.
  bool parked = false;      // It is stopped with its app, until the loop has stored its start.
  bool leaving = false;     // It is no longer wanted, and holds its name until it has gone.
  bool operator==(const AppPod&) const = default;

  bool IsActive() const { return !counted && !leaving; }
};

// One version of a Job, or one time of a CronJob.
struct JobRun {
  enum class State { kOpen, kSucceeded, kFailed };

  std::string id;
  std::string workload;
  std::string name;
  int revision = 0;  // Whose rules it follows, and its next pod gets.
  bool scheduled = false;
  bool in_doubt = false;  // Its record was lost, so it takes over the pods that are left and starts no other.
  State state = State::kOpen;
  int next_serial = 0;
  int succeeded = 0;
  int failed = 0;
  int setbacks = 0;  // Failed pods since the last success, for the back-off.
  std::set<int> done_indexes;
  WallTime started_at;  // Of its first pod.
  WallTime setback_at;
  WallTime ended_at;
  std::string cause;
  bool operator==(const JobRun&) const = default;

  bool IsOpen() const { return state == State::kOpen; }
};

// Which of a CronJob's times have been dealt with.
struct CronMarks {
  std::string terms;  // The schedule, and whether it is suspended.
  // From and to, oldest first. Spans rather than one time, so that a clock that was far ahead does not stop it for
  // good.
  std::vector<std::pair<WallTime, WallTime>> spans;
  WallTime last;  // The latest scheduled time at the last look.
  bool operator==(const CronMarks&) const = default;
};

// What was found when a revision was let through.
struct Clearance {
  StringMap image_ids;                // By name.
  StringMap pinned_images;            // For a rollback: the names that no longer stand for what ran.
  std::set<std::string> unscheduled;  // The DaemonSets that are for other machines.
  bool operator==(const Clearance&) const = default;
};

// A revision goes from `next` to `running` to `whole`. Each is a number, or 0.
struct AppState {
  std::string salt;         // Keeps a pod's name from telling anything of a Secret.
  std::string folder_hash;  // AppSpec::hash of the last valid folder.
  int folder_revision = 0;
  int next = 0;     // It waits for its images or runs its hooks, and nothing else has changed for it.
  int running = 0;  // What the pods are brought to.
  int whole = 0;    // The last to have been Ready as a whole.
  int first_whole = 0;
  bool going_back = false;
  bool stopped = false;
  bool starts_strays = false;  // It was started while it had no whole revision, so the pods that it takes over start.
  bool deleting = false;
  std::vector<AppRevision> revisions;  // Oldest first.
  std::map<int, Clearance> clearances;
  StringMap pinned_images;  // Ids by name, for new pods after going back.
  std::list<AppPod> pods;
  std::list<JobRun> runs;  // Oldest first.
  std::map<std::string, CronMarks> crons;
  bool operator==(const AppState&) const = default;

  const AppRevision* Find(int number) const;
  AppRevision& At(int number);
  const AppPod* FindPod(const PodUid& uid) const;
  // Pods of two revisions may be serving.
  bool IsChanging() const { return running != whole || going_back; }
  // The hooks that follow `whole`.
  bool HelmHook::* PostEvent() const {
    return whole == first_whole ? &HelmHook::post_install : &HelmHook::post_upgrade;
  }
  // `next`, `running` and `whole`.
  std::set<int> LiveRevisions() const;
  // Also those of its pods and its scheduled runs.
  std::set<int> RevisionsInUse() const;
};

}  // namespace podloop::apps
