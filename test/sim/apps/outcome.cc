#include "test/sim/apps/outcome.h"

#include <fmt/format.h>

namespace podloop {
namespace {

std::string UnfinishedJobs(const AppHistory& history, const AppReport& report, const Chart& chart) {
  for (const WorkloadReport& workload : report.workloads) {
    const Part* job = chart.Find(workload.name);
    if (job == nullptr || job->kind != WorkloadKind::kJob) continue;
    if (workload.jobs.empty()) return job->name + " has not run";
    const JobReport::State state = workload.jobs.back().state;
    if (state == JobReport::State::kFailed) continue;
    if (state != JobReport::State::kSucceeded) return job->name + " has not ended";
    if (std::cmp_less(history.SuccessesOf(report.name, *job), job->completions)) return job->name + " left work undone";
  }
  return "";
}

bool HasNewestFailed(const AppReport& report) {
  return !report.revisions.empty() && report.revisions.back().outcome == AppRevision::Outcome::kFailed;
}

}  // namespace

std::vector<size_t> ChartsThatRun(const AppNode& node, const AppHistory& history, const std::string& app) {
  const AppStory& story = history.apps.at(app);
  std::vector<const AppProcess*> replicas;
  for (const FakeContainer* container : node.Alive()) {
    const AppProcess& process = node.processes.at(container->id);
    if (process.app == app && !story.RulesOf(process.part).IsJob()) replicas.push_back(&process);
  }
  std::vector<size_t> found;
  for (size_t i = 0; i < story.charts.size(); ++i) {
    const WrittenChart& written = story.charts[i];
    const auto is_its = [&](const AppProcess* process) { return written.PartOf(*process) != nullptr; };
    const auto is_full = [&](const Part& part) {
      return part.IsJob() || std::ranges::count(replicas, part.name, &AppProcess::part) == part.replicas;
    };
    if (!written.bad && std::ranges::all_of(replicas, is_its) && std::ranges::all_of(written.chart.parts, is_full)) {
      found.push_back(i);
    }
  }
  return found;
}

std::string UnsettledApp(const AppNode& node, const AppHistory& history, const std::string& app) {
  using enum AppReport::State;
  const AppStory& story = history.apps.at(app);
  const std::optional<AppReport> report = node.live->apps.Report(app);
  if (!story.present || !report) return story.present == report.has_value() ? "" : "it is there against its folder";
  if (report->state != kReady && report->state != kFailed && report->state != kWaiting && !report->revisions.empty()) {
    return "its release is not over: " + report->detail;
  }
  const WrittenChart& last = story.charts.back();
  const bool possible = std::ranges::none_of(
      last.chart.parts, [&](const Part& part) { return node.missing_images.contains(part.image); });
  const bool owed = story.folder_is_last_chart && !last.bad && possible && !story.rolled_back &&
                    !(story.troubled && HasNewestFailed(*report));
  const std::vector<size_t> running = ChartsThatRun(node, history, app);
  if (owed) {
    if (report->state != kReady || running.empty() || running.back() + 1 != story.charts.size())
      return "its newest chart is good and does not run alone: " + report->detail;
    return UnfinishedJobs(history, *report, last.chart);
  }
  // With no chart to go back to, it stays as it is.
  if (!story.oldest_allowed && (report->state != kReady || story.record_lost)) return "";
  if (running.empty()) return "it is not on exactly one good revision";
  return running.back() < story.oldest_allowed.value_or(0) ? "it has gone back too far" : "";
}

std::string LeftOverOfApps(const AppNode& node) {
  std::set<PodUid> wanted;
  std::set<std::string> endpoints;
  size_t records = 0;
  for (const std::string& name : node.live->apps.Names()) {
    const AppReport report = node.live->apps.Report(name).value();
    records += 1 + report.revisions.size();
    for (const WorkloadReport& workload : report.workloads) {
      wanted.insert(workload.pods.begin(), workload.pods.end());
      if (workload.kind != WorkloadKind::kDeployment) continue;
      for (const PodUid& uid : workload.pods) {
        const FakeContainer* container = node.runtime.FindAlive(uid, "app");
        if (container == nullptr) return fmt::format("pod {:.8} does not run", uid.value);
        endpoints.insert(node.runtime.sandboxes().at(container->sandbox).ip);
      }
    }
  }
  if (endpoints != node.kernel.Backends()) return "the kernel forwards to other pods than those that serve";
  for (const auto& [id, sandbox] : node.runtime.sandboxes()) {
    if (!wanted.contains(sandbox.config.metadata.uid)) return "a sandbox is left of " + sandbox.config.metadata.name;
  }
  for (const auto& [uid, folder] : node.host.folders) {
    if (!wanted.contains(uid)) return fmt::format("a folder is left of {:.8}", uid.value);
  }
  size_t stored = 0;
  for (const auto& [path, bytes] : node.disk->files) {
    if (path.starts_with("app") && (wanted.empty() || path.ends_with(".ckpt"))) ++stored;
    if (path.starts_with("pods/") && !wanted.contains(PodUid(path.substr(5, 32)))) return path + " is left";
  }
  return stored > records ? "an app's checkpoint is left" : "";
}

}  // namespace podloop
