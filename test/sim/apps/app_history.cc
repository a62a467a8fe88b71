#include "test/sim/apps/app_history.h"

#include <fmt/format.h>

namespace podloop {
namespace {

constexpr Duration kTimeToRecord = 500ms;

std::string JobKey(std::string_view app, std::string_view job, int mark) {
  return fmt::format("{} {} {}", app, job, mark);
}

}  // namespace

const Part* WrittenChart::PartOf(const AppProcess& process) const {
  const Part* part = chart.Find(process.part);
  const bool same = part != nullptr && part->mark == process.mark &&
                    process.mounts.config == (part->reads_config ? chart.config : "") &&
                    process.mounts.secret == (part->reads_secret ? chart.secret : "");
  return same ? part : nullptr;
}

const Part& AppStory::RulesOf(std::string_view part) const {
  const auto has_it = [&](const WrittenChart& written) { return written.chart.Find(part) != nullptr; };
  return *std::ranges::find_if(charts, has_it)->chart.Find(part);
}

std::pair<int, int> AppStory::ReplicaRange(std::string_view part) const {
  std::set<int> counts;
  for (const WrittenChart& written : charts) {
    const Part* found = written.chart.Find(part);
    counts.insert(found != nullptr ? found->replicas : 0);
  }
  return {*counts.begin(), *counts.rbegin()};
}

WallTime ScheduledTimeOf(const AppProcess& process) {
  return WallTime(std::chrono::minutes(std::stoll(process.pod.substr(process.part.size() + 1))));
}

void AppHistory::Wrote(const std::string& app, Chart chart, bool bad) {
  AppStory& story = apps[app];
  story.charts.push_back({std::move(chart), bad, story.life, node_.loop.WallNow()});
  story.present = story.folder_is_last_chart = true;
  story.rolled_back = false;
}

void AppHistory::Deleted(const std::string& app) {
  AppStory& story = apps.at(app);
  ++story.life;
  story.present = story.folder_is_last_chart = false;
  story.oldest_allowed.reset();
  Doom(app);
}

void AppHistory::Doom(const std::string& app) {
  for (auto& [uid, pod] : pods) pod.doomed |= pod.first.app == app;
}

void AppHistory::Trouble() {
  for (auto& [name, story] : apps) story.troubled = true;
}

void AppHistory::ClockStepped() {
  for (auto& [name, story] : apps) {
    for (WrittenChart& written : story.charts) {
      written.earliest_wall = std::min(written.earliest_wall, node_.loop.WallNow());
    }
  }
}

void AppHistory::RecordTorn(const std::string& app) {
  apps.at(app).record_lost = true;
  apps.at(app).owes_start = apps.at(app).was_ever_stopped;
  apps.at(app).oldest_allowed.reset();
  for (auto& [uid, pod] : pods) pod.orphaned |= pod.first.app == app;
  for (auto& [key, job] : jobs_) job.record_lost |= job.app == app;
}

void AppHistory::RecordWritten(const std::string& path, bool stored) {
  if (stored) {
    failing_writes_.erase(path);
  } else {
    failing_writes_.insert(path);
    delayed_since_ = delayed_since_.value_or(node_.loop.Now());
  }
}

void AppHistory::AgentKilled(bool runtime_wiped) {
  for (auto& [key, job] : jobs_) {
    for (auto& entry : job.successes) {
      JobStory::Success& success = entry.second;
      const auto is_its = [&](const std::string& path) { return path.find(success.uid.value) != std::string::npos; };
      if (success.shown > node_.loop.Now() - kTimeToRecord || std::ranges::any_of(failing_writes_, is_its)) {
        success.shown.reset();
      }
      success.wiped |= runtime_wiped && !success.shown;
      job.had_failure |= success.wiped;
    }
  }
  failing_writes_.clear();
  delayed_since_ = delayed_since_.value_or(node_.loop.Now());
}

void AppHistory::ExitCodeLost(const ContainerId& id) {
  JobStory& job = JobOf(node_.processes.at(id));
  job.had_failure = true;
  if (job.successes.contains(id)) job.successes.at(id).code_lost = true;
}

void AppHistory::Changed(const FakeChange& change) {
  const FakeContainer& container = *change.container;
  const AppProcess& process = node_.processes.at(container.id);
  const AppStory& app = apps.at(process.app);
  const Part& rules = app.RulesOf(process.part);
  if (change.kind == FakeChange::Kind::kStarted) {
    PodStory& pod = pods.try_emplace(process.uid, process).first->second;
    if (!rules.probed && process.Serves()) Served(process.uid);
    pod.doomed |= app.may_be_stopped || !app.present;
    pod.has_faltered |= !wanted_.contains(process.uid);
    pod.told_to_stop = false;
    if (rules.IsJob()) JobOf(process).pods.insert(process.uid);
    if (rules.kind == WorkloadKind::kCronJob) last_cron_start[process.app] = node_.loop.Now();
  } else if (change.kind == FakeChange::Kind::kStopAsked && change.by != Operation::kStartContainer) {
    pods.at(process.uid).told_to_stop = true;
  } else if (change.kind == FakeChange::Kind::kExited && !rules.IsJob()) {
    pods.at(process.uid).has_faltered = true;
  } else if (change.kind == FakeChange::Kind::kExited) {
    if (container.exit_code == 0) {
      JobOf(process).successes[container.id] = {.uid = process.uid, .raced_stop = !wanted_.contains(process.uid)};
    }
    JobOf(process).had_failure |= container.exit_code != 0;
  }
}

void AppHistory::Served(const PodUid& uid) {
  std::optional<TimePoint>& since = pods.at(uid).serves_since;
  since = since.value_or(node_.loop.Now());
}

void AppHistory::Wanted(const std::vector<PodPtr>& wanted) {
  const TimePoint chosen = delayed_since_.value_or(node_.loop.Now()) - kTimeToRecord;
  if (failing_writes_.empty()) delayed_since_.reset();
  std::set<PodUid> dropped = std::exchange(wanted_, {});
  for (const PodPtr& pod : wanted) {
    wanted_.insert(pod->uid);
    dropped.erase(pod->uid);
  }
  for (auto& [uid, pod] : pods) {
    if (!dropped.contains(uid)) continue;
    pod.has_faltered |= !pod.serves_since || *pod.serves_since > chosen;
    if (pod.first.command != "work") continue;
    for (auto& [id, success] : JobOf(pod.first).successes) {
      success.raced_stop |= success.uid == uid && (!success.shown || *success.shown > chosen);
    }
  }
}

void AppHistory::Shown(const StatusManager::Entry& entry) {
  const auto pod = pods.find(entry.pod->uid);
  if (pod == pods.end() || entry.status.phase != Phase::kSucceeded) return;
  for (auto& [id, success] : JobOf(pod->second.first).successes) {
    if (success.uid == pod->first && !success.shown) success.shown = node_.loop.Now();
  }
}

JobStory& AppHistory::JobOf(const AppProcess& process) {
  const AppStory& app = apps.at(process.app);
  std::string key = JobKey(process.app, process.part, process.mark);
  if (app.RulesOf(process.part).kind == WorkloadKind::kCronJob) {
    const auto written =
        std::ranges::find_if(app.charts, [&](const WrittenChart& each) { return each.PartOf(process); });
    key = JobKey(process.app, process.pod.substr(0, process.pod.rfind('-')),
                 written == app.charts.end() ? 0 : written->life);
  }
  return jobs_.try_emplace(key, process.app).first->second;
}

size_t AppHistory::SuccessesOf(const std::string& app, const Part& job) const {
  const auto found = jobs_.find(JobKey(app, job.name, job.mark));
  return found == jobs_.end() ? 0 : found->second.successes.size();
}

bool AppHistory::HasImages(const Chart& chart) const {
  return std::ranges::all_of(chart.parts, [this](const Part& part) { return node_.runtime.FindImage(part.image); });
}

}  // namespace podloop
