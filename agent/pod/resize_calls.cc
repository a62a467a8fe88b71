#include "agent/pod/resize_calls.h"

#include <fmt/core.h>

namespace podloop {
namespace {

Task<Status> CheckMemoryUse(Runtime& runtime, const job::Resize::Update& update) {
  if (!update.lowers_memory) co_return {};
  const Result<cri::ContainerStats> stats = co_await runtime.Stats(update.id);
  if (!stats) {
    co_return Error{
        fmt::format("cannot learn how much memory container \"{}\" uses: {}", update.container, stats.error().message),
        stats.error().code};
  }
  const uint64_t used = std::max(stats->usage_bytes, stats->working_set_bytes);
  if (std::cmp_less(used, update.size.memory_limit)) co_return {};
  co_return Error{
      fmt::format("cannot decrease memory limits: attempting to set container \"{}\" memory limit ({}) below "
                  "current usage ({})",
                  update.container, update.size.memory_limit, used)};
}

Task<Status> TellSandbox(Runtime& runtime, PodHost& host, References& references, const job::Resize& job) {
  if (!job.sandbox) co_return {};
  const Result<cri::SandboxConfig> config = co_await host.SandboxConfig(job.pod, references, job.sandbox->attempt);
  if (!config) co_return config.error();
  const Status told = co_await runtime.UpdateSandbox(job.sandbox->id, config->overhead, config->resources);
  co_return told.Is(Code::kUnimplemented) ? Status() : told;
}

Task<Status> UpdateContainer(Runtime& runtime, const PodHost& host, const Pod& pod, const job::Resize::Update& update) {
  cri::LinuxResources resources = host.ResourcesOf(pod, *pod.FindContainer(update.container));
  resources.hugepage_limits.clear();
  const Status updated = co_await runtime.UpdateContainer(update.id, std::move(resources));
  if (updated) co_return updated;
  co_return Reworded(updated.error(),
                     fmt::format("cannot resize container \"{}\": {}", update.container, updated.error().message));
}

}  // namespace

Task<JobResult> CallForResize(Runtime& runtime, PodHost& host, References& references, job::Resize job) {
  Status status = co_await host.WidenCgroup(job.pod);
  for (const job::Resize::Update& update : job.updates) {
    if (status) status = co_await CheckMemoryUse(runtime, update);
  }
  if (status) status = co_await TellSandbox(runtime, host, references, job);
  job::Updated updated;
  for (const job::Resize::Update& update : job.updates) {
    if (status) status = co_await UpdateContainer(runtime, host, *job.pod, update);
    if (status) ++updated.count;
  }
  if (status) status = co_await host.FitCgroup(job.pod);
  co_return JobResult{status, updated};
}

}  // namespace podloop
