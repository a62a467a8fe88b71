#include "test/sim/apps/author.h"

#include <fmt/format.h>

namespace podloop {

Author::Author(Dice& dice, std::string ns) : dice_(dice), good_{.ns = std::move(ns)} {
  using enum WorkloadKind;
  good_.parts.push_back(NewServer(kDeployment, "web"));
  if (dice_.OneIn(3)) good_.parts.push_back(NewServer(kDeployment, "api"));
  if (dice_.OneIn(2)) good_.parts.push_back(NewServer(kStatefulSet, "db"));
  if (dice_.OneIn(4)) good_.parts.push_back(NewServer(kDaemonSet, "shipper"));
  if (dice_.OneIn(2)) good_.parts.push_back(NewJob(kJob, "import"));
  if (dice_.OneIn(3)) good_.parts.push_back(NewJob(kCronJob, "report"));
  if (dice_.OneIn(3)) good_.parts.emplace_back(NewJob(kJob, "migrate")).hook = "pre-install,pre-upgrade";
  if (dice_.OneIn(6)) good_.parts.emplace_back(NewJob(kJob, "announce")).hook = "post-install,post-upgrade";
}

Part Author::NewServer(WorkloadKind kind, std::string name) {
  Part part{.kind = kind, .name = std::move(name), .probed = !dice_.OneIn(3)};
  part.reads_config = dice_.OneIn(2);
  part.reads_secret = dice_.OneIn(3);
  part.min_ready_seconds = dice_.OneIn(5) ? 5 : 0;
  part.ordered = !dice_.OneIn(3);
  part.recreate = kind == WorkloadKind::kDeployment && dice_.OneIn(5);
  part.replicas = kind == WorkloadKind::kDaemonSet ? 1 : 1 + static_cast<int>(dice_.Below(3));
  part.surge = kind == WorkloadKind::kStatefulSet ? 0 : static_cast<int>(dice_.Below(part.replicas + 1));
  if (kind == WorkloadKind::kDeployment) part.unavailable = static_cast<int>(dice_.Below(part.replicas + 1));
  if (part.surge == 0) part.unavailable = std::max(part.unavailable, 1);
  return part;
}

Part Author::NewJob(WorkloadKind kind, std::string name) {
  Part part{.kind = kind, .name = std::move(name), .command = "work", .reads_config = dice_.OneIn(2)};
  part.completions = dice_.OneIn(2) ? 1 : 1 + static_cast<int>(dice_.Below(3));
  part.parallelism = 1 + static_cast<int>(dice_.Below(2));
  part.backoff_limit = static_cast<int>(dice_.Below(4));
  part.deadline_seconds = dice_.OneIn(5) ? 10 + static_cast<int>(dice_.Below(40)) : 0;
  part.restarts = dice_.OneIn(2);
  part.concurrency = dice_.Pick(std::array{"Allow", "Forbid", "Replace"});
  return part;
}

void Author::Edit(Chart& chart) {
  const int serial = ++serial_;
  if (dice_.OneIn(2)) chart.config = fmt::format("c{}", serial);
  if (dice_.OneIn(4)) chart.secret = fmt::format("s{}", serial);
  for (Part& part : chart.parts) {
    if (dice_.OneIn(2)) part.mark = serial;
    const bool scales = part.kind == WorkloadKind::kDeployment || part.kind == WorkloadKind::kStatefulSet;
    if (scales && dice_.OneIn(10)) part.replicas = 1 + static_cast<int>(dice_.Below(4));
    if (part.kind == WorkloadKind::kCronJob && dice_.OneIn(3))
      part.period_minutes = 1 + static_cast<int>(dice_.Below(3));
  }
  if (chart.parts.size() > 1 && dice_.OneIn(15)) {
    chart.parts.erase(chart.parts.begin() + 1 + static_cast<ptrdiff_t>(dice_.Below(chart.parts.size() - 1)));
  }
  // So that no two charts are one revision.
  chart.more_objects = fmt::format("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: serial-{}}}}}\n", serial);
}

Chart Author::Good() {
  Edit(good_);
  return good_;
}

Chart Author::Bad() {
  Chart chart = good_;
  Edit(chart);
  Part* culprit = &chart.parts.at(dice_.Below(chart.parts.size()));
  if (culprit->IsJob() && !culprit->hook.starts_with("pre")) culprit = &chart.parts.front();
  if (!culprit->IsJob() && (culprit->reads_config || culprit->reads_secret) && dice_.OneIn(2)) {
    (culprit->reads_config ? chart.config : chart.secret) = "bad";
  } else {
    culprit->mark = serial_;
    culprit->command = !culprit->IsJob() && culprit->probed && dice_.OneIn(2) ? "deaf" : "crash";
  }
  return chart;
}

Chart Author::Needing(std::string image) {
  Chart chart = good_;
  Edit(chart);
  Part& part = chart.parts.at(dice_.Below(chart.parts.size()));
  part.mark = serial_;
  part.image = std::move(image);
  return chart;
}

Chart Author::Invalid() const {
  Chart chart = good_;
  chart.parts.front().replicas = -1;
  return chart;
}

void Author::BeginAfresh() {
  ++serial_;
  for (Part& part : good_.parts) {
    if (part.IsJob()) part.mark = serial_;
  }
}

}  // namespace podloop
