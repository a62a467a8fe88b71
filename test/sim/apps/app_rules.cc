#include "test/sim/apps/app_rules.h"

#include <ranges>

#include "api/apps/app_pod.h"

namespace podloop {

void AppRules::Check(const FakeChange& change) {
  const AppProcess& process = node_.processes.at(change.container->id);
  const Part& rules = history_.apps.at(process.app).RulesOf(process.part);
  if (change.kind == FakeChange::Kind::kStarted) {
    CheckRevision(process);
    rules.IsJob() ? CheckJobStart(process, rules) : CheckSiblings(process, rules);
  }
  // The runtime itself kills a server whose start was abandoned.
  if (change.kind != FakeChange::Kind::kStopAsked || change.by == Operation::kStartContainer) return;
  const PodStory& pod = history_.pods.at(process.uid);
  if (pod.told_to_stop) return;
  Expect(!node_.kernel.Backends().contains(change.sandbox.ip), process, "a pod is stopped while it gets traffic");
  if (!pod.doomed) rules.IsJob() ? CheckJobStop(process, rules) : CheckAvailability(process, rules);
}

void AppRules::CheckRevision(const AppProcess& process) {
  bool written = false, has_images = false, let_through = false;
  for (const WrittenChart& each : history_.apps.at(process.app).charts) {
    const Part* part = each.PartOf(process);
    written |= part != nullptr;
    if (part == nullptr || !history_.HasImages(each.chart)) continue;
    has_images = true;
    let_through |= std::ranges::all_of(each.chart.parts, [&](const Part& hook) {
      return &hook == part || !hook.hook.starts_with("pre") ||
             std::cmp_greater_equal(history_.SuccessesOf(process.app, hook), hook.completions);
    });
  }
  Expect(written, process, "a template runs with another revision's configuration");
  Expect(has_images, process, "a revision runs before its images are there");
  Expect(let_through, process, "a revision runs before its hook has succeeded");
  const auto pod = history_.pods.find(process.uid);
  if (pod == history_.pods.end()) return;
  Expect(pod->second.first.Version() == process.Version(), process, "a pod restarts with another configuration",
         {{Excuse::kRecordLost, pod->second.orphaned && process.command != "serve"}});
}

void AppRules::CheckSiblings(const AppProcess& process, const Part& rules) {
  const std::vector<const AppProcess*> siblings = SiblingsOf(process);
  for (const AppProcess* other : siblings) {
    Expect(other->pod != process.pod, process, "two pods of one name run");
    Expect(!rules.recreate || other->Version() == process.Version(), process, "a Recreate runs two versions");
  }
  if (rules.surge > 0 && !rules.recreate) return;
  const bool orphans = std::ranges::any_of(siblings, [this](const AppProcess* other) { return IsOrphan(*other); });
  Expect(std::ssize(siblings) < history_.apps.at(process.app).ReplicaRange(process.part).second, process,
         "a workload with no surge has too many pods", {{Excuse::kRecordLost, orphans}});
}

// As in Kubernetes, pods that are on their way out are not part of a surge.
void AppRules::CheckWanted(const std::vector<PodPtr>& pods) {
  std::map<std::pair<std::string, std::string_view>, int> counts;
  for (const PodPtr& pod : pods) {
    const std::string_view workload = WorkloadOf(*pod), part = workload.substr(workload.find('/') + 1);
    const AppStory& app = history_.apps.at(pod->origin);
    const Part& rules = app.RulesOf(part);
    const int count = ++counts[{pod->origin, part}];
    referee_.Expect(rules.IsJob() || count <= app.ReplicaRange(part).second + rules.surge, pod.get(),
                    "a workload has more pods than its surge allows");
  }
}

void AppRules::CheckJobStart(const AppProcess& process, const Part& rules) {
  const JobStory& job = history_.JobOf(process);
  const auto any_success = [&](bool JobStory::Success::* flag) {
    return std::ranges::any_of(std::views::values(job.successes), flag);
  };
  int at_work = 0;
  for (const AppProcess* other : SiblingsOf(process)) {
    const bool same_run = &history_.JobOf(*other) == &job;
    if (same_run) ++at_work;
    Expect(same_run || (rules.kind == WorkloadKind::kCronJob && rules.concurrency == "Allow"), process,
           "two runs of a Job overlap", {{Excuse::kRecordLost, IsOrphan(*other)}});
  }
  Expect(at_work < rules.parallelism, process, "a Job passes its parallelism",
         {{Excuse::kRecordLost, job.record_lost}});
  Expect(std::ssize(job.successes) + at_work < rules.completions, process, "a Job may succeed twice",
         {{Excuse::kRecordLost, job.record_lost},
          {Excuse::kNotYetStored, any_success(&JobStory::Success::wiped)},
          {Excuse::kExitCodeLost, any_success(&JobStory::Success::code_lost)},
          {Excuse::kExitRacedStop, !rules.hook.empty() && any_success(&JobStory::Success::raced_stop)}});
  if (job.pods.contains(process.uid)) return;
  Expect(!rules.hook.empty() || std::ssize(job.pods) < rules.completions + rules.backoff_limit, process,
         "a Job passes its backoffLimit", {{Excuse::kRecordLost, job.record_lost}});
  if (rules.kind == WorkloadKind::kCronJob) CheckSchedule(process);
}

void AppRules::CheckSchedule(const AppProcess& process) {
  const WallTime time = ScheduledTimeOf(process);
  const auto asks_for_it = [&](const WrittenChart& written) {
    const Part* cron = written.chart.Find(process.part);
    return cron != nullptr && time > written.earliest_wall &&
           time.time_since_epoch() % std::chrono::minutes(cron->period_minutes) == 0s;
  };
  Expect(std::ranges::any_of(history_.apps.at(process.app).charts, asks_for_it), process,
         "a CronJob fires for a time before its schedule was written");
}

// A pod that has served counts until podloop stops it, since what else befalls it is not podloop's doing.
void AppRules::CheckAvailability(const AppProcess& process, const Part& rules) {
  const int fewest = history_.apps.at(process.app).ReplicaRange(process.part).first;
  const PodStory& pod = history_.pods.at(process.uid);
  if (rules.recreate || !pod.serves_since || pod.has_faltered) return;
  if (rules.kind == WorkloadKind::kStatefulSet && std::stoi(process.pod.substr(process.part.size() + 1)) >= fewest)
    return;
  const auto stays = [&](const PodStory& other) {
    return other.first.app == process.app && other.first.part == process.part && other.first.uid != process.uid &&
           other.serves_since && !other.told_to_stop;
  };
  Expect(std::ranges::count_if(std::views::values(history_.pods), stays) >= fewest - rules.unavailable, process,
         "a stop takes a workload below its maxUnavailable", {{Excuse::kRecordLost, IsOrphan(process)}});
}

void AppRules::CheckJobStop(const AppProcess& process, const Part& rules) {
  const bool replaced = rules.kind == WorkloadKind::kCronJob && rules.concurrency == "Replace";
  Expect(replaced || rules.deadline_seconds > 0 || history_.JobOf(process).had_failure, process,
         "a Job's pod is stopped at work", {{Excuse::kRecordLost, IsOrphan(process)}});
}

void AppRules::CheckRemoval(const std::string& claim) {
  for (const FakeContainer* container : node_.Alive()) {
    const AppProcess& process = node_.processes.at(container->id);
    Expect(!process.mounts.claims.contains(claim), process, "a claim is removed under a running container");
  }
}

std::vector<const AppProcess*> AppRules::SiblingsOf(const AppProcess& process) const {
  std::vector<const AppProcess*> siblings;
  for (const FakeContainer* container : node_.Alive()) {
    const AppProcess& other = node_.processes.at(container->id);
    if (other.app == process.app && other.part == process.part && other.uid != process.uid) siblings.push_back(&other);
  }
  return siblings;
}

bool AppRules::IsOrphan(const AppProcess& process) const { return history_.pods.at(process.uid).orphaned; }

void AppRules::Expect(bool holds, const AppProcess& process, std::string_view rule,
                      std::initializer_list<Referee::Plea> pleas) {
  const Pod pod{.uid = process.uid, .name = process.app + "/" + process.pod};
  referee_.Expect(holds, &pod, rule, pleas);
}

}  // namespace podloop
