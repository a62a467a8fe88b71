#include "agent/server/health_checks.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop {
namespace {

// The thread that answers also writes the log, so an answer shows that neither is stuck.
Status IsAnswering() { return {}; }

}  // namespace

HealthChecks::HealthChecks(std::function<Status()> sync_loop)
    : checks_{{{"ping", IsAnswering}, {"log", IsAnswering}, {"syncloop", std::move(sync_loop)}}} {}

Status HealthChecks::Check::Run() {
  Status status = probe();
  ++(status ? successes : errors);
  return status;
}

HttpResponse HealthChecks::RunAll(const Query& query) {
  const std::vector<std::string> excluded = query.All("exclude");
  std::string lines;
  Status all;
  for (Check& check : checks_) {
    if (std::ranges::count(excluded, check.name) > 0) {
      lines += fmt::format("[+]{} excluded: ok\n", check.name);
    } else if (const Status status = check.Run()) {
      lines += fmt::format("[+]{} ok\n", check.name);
    } else {
      lines += fmt::format("[-]{} failed: {}\n", check.name, status.error().message);
      all = status;
    }
  }
  const int status = all ? 200 : 500;
  if (query.Find("verbose")) return {status, {}, lines + (all ? "healthz check passed\n" : "healthz check failed\n")};
  return {status, {}, all ? "ok" : "healthz check failed: " + all.error().message + "\n"};
}

HttpResponse HealthChecks::RunOne(std::string_view name) {
  for (Check& check : checks_) {
    if (check.name != name) continue;
    const Status status = check.Run();
    return {status ? 200 : 500, {}, status ? "ok" : "internal server error: " + status.error().message + "\n"};
  }
  return {404, {}, "404 page not found\n"};
}

void HealthChecks::WriteMetrics(MetricsWriter& metrics) const {
  // As it is now, since nobody may be calling /healthz.
  metrics.Gauge("kubernetes_healthcheck", "1 if the health check passes.");
  for (const Check& check : checks_) metrics.Add(check.probe() ? 1 : 0, {{"name", check.name}, {"type", "healthz"}});
  metrics.Counter("kubernetes_healthchecks_total", "Health checks that callers have asked for, by outcome.");
  for (const Check& check : checks_) {
    metrics.Add(check.successes, {{"name", check.name}, {"status", "success"}, {"type", "healthz"}});
    metrics.Add(check.errors, {{"name", check.name}, {"status", "error"}, {"type", "healthz"}});
  }
}

}  // namespace podloop
