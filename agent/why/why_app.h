#pragma once

// Why an app is as it is, from the app down to its pods, and how far its release has come.

#include "agent/apps/interfaces/app_report.h"
#include "agent/why/wait.h"

namespace podloop::debug {

struct AppPod {
  std::string ns;
  std::string name;
  bool active = true;  // It has neither ended nor been stopped.
  Finding finding;     // Its own first.
  bool leaving = false;
};

struct AppFacts {
  AppReport report;
  WallTime wall;
  bool for_root = false;  // Lines of logs may be quoted.
  std::string folder{};
  std::string folder_problem{};  // Of the apps' folder as a whole.
  std::map<PodUid, AppPod> pods{};
};

// The app's state first, then what holds up each workload, then whatever else its operator should know. Never empty.
std::vector<Finding> ExplainApp(const AppFacts& facts);
// What has become of a revision that failed, was called off or was overtaken.
Finding ExplainLostRelease(const AppFacts& facts, const AppRevision& revision);
// Nothing unless the app's folder has an error.
std::optional<Finding> ExplainAppFolder(const AppFacts& facts);
std::optional<Finding> ExplainFailedJob(const AppFacts& facts, const WorkloadReport& workload);

// The pod that says most about why the workload is not Ready or done. Null if none has anything to say.
const AppPod* WorstPod(const AppFacts& facts, const WorkloadReport& workload);
const AppRevision* FindRevision(const AppReport& report, int number);
// "Deployment shop/web"
std::string Title(const WorkloadReport& workload);
// "2 of 3 pods Ready", "running, 1 of 2 done". Empty for a CronJob that has nothing under way.
std::string Standing(const AppFacts& facts, const WorkloadReport& workload);
// It has pods of more than the revision that runs.
bool IsMixed(const AppFacts& facts, const WorkloadReport& workload);
// A Job of it waits or runs.
bool IsAtWork(const WorkloadReport& workload);

std::string_view Name(AppReport::State state);
std::string_view Name(AppRevision::Outcome outcome);
std::string_view Name(JobReport::State state);

}  // namespace podloop::debug
