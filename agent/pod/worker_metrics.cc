#include "agent/pod/worker_metrics.h"

namespace podloop {
namespace {

constexpr double kPodStartBounds[] = {0.5, 1,   2,   3,   4,   5,   6,   8,   10,   20,   30,   45,  60,
                                      120, 180, 240, 300, 360, 480, 600, 900, 1200, 1800, 2700, 3600};

std::string_view ContainerType(ContainerRole role) {
  return role == ContainerRole::kRegular     ? "container"
         : role == ContainerRole::kEphemeral ? "ephemeral_container"
                                             : "init_container";
}

}  // namespace

WorkerMetrics::WorkerMetrics() : pod_starts(kPodStartBounds) {}

WorkerMetrics::Starts& WorkerMetrics::StartsOf(const Container* container) {
  if (container == nullptr) return sandboxes;
  return containers[container->role == ContainerRole::kSidecar ? ContainerRole::kInit : container->role];
}

void WorkerMetrics::Write(MetricsWriter& writer) const {
  uint64_t sandbox_errors = 0;
  for (const auto& [reason, count] : sandboxes.failed) sandbox_errors += count;
  writer.Counter("kubelet_started_pods_total", "Attempts to start a pod's sandbox.").Add(sandboxes.tried);
  writer.Counter("kubelet_started_pods_errors_total", "Failed attempts to start a pod's sandbox.").Add(sandbox_errors);
  writer.Counter("kubelet_started_containers_total", "Attempts to start a container.");
  for (const auto& [role, starts] : containers) writer.Add(starts.tried, {{"container_type", ContainerType(role)}});
  writer.Counter("kubelet_started_containers_errors_total", "Failed attempts to start a container.");
  for (const auto& [role, starts] : containers) {
    for (const auto& [reason, count] : starts.failed)
      writer.Add(count, {{"code", Name(reason)}, {"container_type", ContainerType(role)}});
  }
  writer.Histograms("kubelet_pod_worker_duration_seconds", "Time taken by one sync of one pod.")
      .Add(syncs, {{"operation_type", "sync"}});
  writer.Histograms("kubelet_pod_start_duration_seconds", "Time from first seeing a pod until it is Running.")
      .Add(pod_starts);
  writer.Counter("kubelet_orphaned_runtime_pods_total", "Pods found in the runtime that no source asks for.")
      .Add(orphans);
}

}  // namespace podloop
