#include "agent/apps/app_metrics.h"

namespace podloop::apps {
namespace {

bool HasFailedRelease(const AppReport& app) {
  const auto wanted = std::ranges::find(app.revisions, app.wanted, &AppRevision::number);
  return wanted != app.revisions.end() && wanted->outcome == AppRevision::Outcome::kFailed;
}

bool HasFailedLast(const WorkloadReport& workload) {
  bool failed = false;
  for (const JobReport& job : workload.jobs) {
    if (job.ended_at != WallTime()) failed = job.state == JobReport::State::kFailed;
  }
  return failed;
}

}  // namespace

void WriteAppMetrics(MetricsWriter& writer, std::span<const AppReport> apps, bool folder_readable) {
  writer.Gauge("podloop_apps_readable", "Whether the apps' folder can be read.").Add(folder_readable);
  if (apps.empty()) return;
  const auto each = [&](std::string_view name, std::string_view help,
                        const std::function<int(const AppReport&)>& value) {
    writer.Gauge(name, help);
    for (const AppReport& app : apps) writer.Add(value(app), {{"app", app.name}});
  };
  each("podloop_app_revision", "The revision that runs.", &AppReport::running);
  each("podloop_app_ready", "Whether the app's release is over and all its workloads are Ready.",
       [](const AppReport& app) { return app.state == AppReport::State::kReady; });
  each("podloop_app_stopped", "Whether the app is stopped for maintenance.",
       [](const AppReport& app) { return app.state == AppReport::State::kStopped; });
  each("podloop_app_release_failed", "Whether the newest revision has failed.", HasFailedRelease);
  each("podloop_app_invalid", "Whether the app's folder has an error.",
       [](const AppReport& app) { return HasErrors(app.problems); });
  writer.Gauge("podloop_app_job_failed", "Whether a Job, or a CronJob's last run, has failed.");
  for (const AppReport& app : apps) {
    for (const WorkloadReport& workload : app.workloads) {
      if (!workload.runs_to_end) continue;
      writer.Add(
          HasFailedLast(workload),
          {{"app", app.name}, {"namespace", workload.ns}, {"kind", Name(workload.kind)}, {"name", workload.name}});
    }
  }
}

}  // namespace podloop::apps
