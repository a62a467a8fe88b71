#pragma once

// What users asked of the apps, and what the machine saw of their pods.

#include "test/sim/apps/node/app_node.h"

namespace podloop {

struct WrittenChart {
  Chart chart;
  bool bad = false;
  int life = 0;            // How often the app had been deleted.
  WallTime earliest_wall;  // The least that the clock has shown since.

  // The part that the process is made from, with this chart's configuration; null if there is none.
  const Part* PartOf(const AppProcess& process) const;
};

struct AppStory {
  std::vector<WrittenChart> charts;  // The valid ones.
  int life = 0;
  bool present = false;
  bool may_be_stopped = false;
  bool was_ever_stopped = false;
  bool owes_start = false;  // Its record was lost since the last start, and its replicas may have stayed stopped.
  bool folder_is_last_chart = false;
  bool rolled_back = false;  // Since the last chart.
  bool troubled = false;     // By something that can make a good release fail.
  bool record_lost = false;
  std::optional<size_t> oldest_allowed;  // A chart that has been Ready, so that no earlier one may come back.

  // Of the first chart that has the part. Its strategy and its Job rules are the same in all.
  const Part& RulesOf(std::string_view part) const;
  // Among all charts. One that lacks the part has 0.
  std::pair<int, int> ReplicaRange(std::string_view part) const;
};

// From its first start until its folder goes.
struct PodStory {
  AppProcess first;
  std::optional<TimePoint> serves_since;
  bool has_faltered = false;  // Since its app was last seen Ready, or when podloop chose to stop it.
  bool told_to_stop = false;
  bool doomed = false;    // Its app has been stopped or deleted.
  bool orphaned = false;  // Its app's record has been damaged.
};

// One version of a Job, or one time of a CronJob.
struct JobStory {
  struct Success {
    PodUid uid;
    std::optional<TimePoint> shown;
    bool wiped = false;  // With the runtime, before it was on disk.
    bool code_lost = false;
    bool raced_stop = false;
  };
  std::string app;
  std::map<ContainerId, Success> successes;
  std::set<PodUid> pods;
  bool had_failure = false;
  bool record_lost = false;
};

class AppHistory {
 public:
  explicit AppHistory(AppNode& node) : node_(node) {}

  void Wrote(const std::string& app, Chart chart, bool bad);
  void Deleted(const std::string& app);
  void Doom(const std::string& app);
  void Trouble();
  void ClockStepped();
  void RecordTorn(const std::string& app);
  void RecordWritten(const std::string& path, bool stored);
  void AgentKilled(bool runtime_wiped);
  void ExitCodeLost(const ContainerId& id);
  void Changed(const FakeChange& change);
  void Served(const PodUid& uid);
  void Wanted(const std::vector<PodPtr>& wanted);
  void Shown(const StatusManager::Entry& entry);

  JobStory& JobOf(const AppProcess& process);
  size_t SuccessesOf(const std::string& app, const Part& job) const;
  bool HasImages(const Chart& chart) const;

  std::map<std::string, AppStory> apps;
  std::map<PodUid, PodStory> pods;
  bool clock_went_back = false;
  std::map<std::string, TimePoint> last_cron_start;  // By app.

 private:
  AppNode& node_;
  std::map<std::string, JobStory> jobs_;
  std::set<std::string> failing_writes_;
  std::set<PodUid> wanted_;
  // Since when a choice of the agent's may have been waiting for the disk or for the next agent.
  std::optional<TimePoint> delayed_since_;
};

// Of a CronJob's pod.
WallTime ScheduledTimeOf(const AppProcess& process);

}  // namespace podloop
