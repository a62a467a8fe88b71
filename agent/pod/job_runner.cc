#include "agent/pod/job_runner.h"

#include <algorithm>

#include "agent/pod/resize_calls.h"
#include "status/pod_status_builder.h"

namespace podloop {
namespace {

// A dead mount must hold up neither a look nor a removal. The work itself goes on, in its turn.
constexpr Duration kLongestMessageRead = 5s;
constexpr Duration kLongestFileWork = 5s;
constexpr Duration kLongestTakeDown = 30s;

Status UnlessGone(const Status& status) { return status.Is(Code::kNotFound) ? Status() : status; }

Duration PatienceOf(const Job& job) {
  if (const auto* hook = std::get_if<job::RunPreStop>(&job)) return hook->patience;
  const auto* stop = std::get_if<job::StopContainer>(&job);
  return stop != nullptr ? stop->patience : 0s;
}

Task<JobResult> TakeDown(Loop& loop, Task<Status> work) {
  const auto outcome = co_await WithTimeout(loop, kLongestTakeDown, std::move(work));
  co_return JobResult{outcome.value_or(Error{"its folder or one of its mounts does not answer", Code::kTimeout})};
}

}  // namespace

Task<input::JobEnded> JobRunner::Run(JobId id, Job job) {
  // The gate. If the write fails the call is made all the same, since a full disk must not keep a pod from being
  // stopped. Only a user's request is then not acknowledged.
  if (IsA<job::Destructive>(job)) std::ignore = co_await tools_.records.Flush(state_.pod->uid);
  if (const Duration patience = PatienceOf(job); tools_.withdraw && patience > 0s)
    co_await WithTimeout(tools_.loop, patience, tools_.withdraw(state_.pod->uid));
  const TimePoint began = tools_.loop.Now();
  Task<JobResult> task = std::visit([this](auto& held) { return Perform(std::move(held)); }, job);
  JobResult result = co_await task;
  co_return input::JobEnded{id, std::move(result), tools_.loop.Now() - began};
}

Task<JobResult> JobRunner::Perform(job::Look /*job*/) {
  TrackedRuntime calls = runtime();
  const Status seen = co_await tools_.pleg.Observe(calls, state_.pod->uid);
  if (!seen) co_return JobResult{Error{"error determining status: " + seen.error().message, seen.error().code}};
  ObservedPod look = tools_.pleg.ObserverOf(state_.pod->uid).known();
  for (Instance& instance : look.instances) {
    const Instance* known = FindById(state_.record ? state_.record->instances : state_.seen.instances, instance.id);
    const bool is_read =
        known != nullptr && known->state == instance.state && !(state_.record && state_.record->has_raw_messages);
    if (instance.state != InstanceState::kExited || is_read) continue;
    auto words =
        co_await WithTimeout(tools_.loop, kLongestMessageRead, tools_.host.TerminationMessage(state_.pod, instance));
    // What work that succeeded leaves there is its result, which others parse.
    if (words && instance.exit_code != 0) words = co_await calls.Redact(instance.id, Redaction(std::move(*words)));
    if (words && !words->empty()) instance.message += (instance.message.empty() ? "" : ": ") + *words;
  }
  co_return JobResult{.yield = std::move(look)};
}

Task<JobResult> JobRunner::Perform(job::Store /*job*/) {
  const Status stored = co_await tools_.records.Flush(state_.pod->uid);
  co_return JobResult{stored};
}

Task<JobResult> JobRunner::Perform(job::SetUpVolumes /*job*/) {
  const Status prepared = co_await tools_.host.Prepare(state_.pod, references());
  co_return JobResult{prepared};
}

Task<JobResult> JobRunner::Perform(job::Reserve job) {
  const Occasion occasion = job.for_new_sandbox ? Occasion::kNewSandbox : Occasion::kLiveSandbox;
  const Status reserved = co_await tools_.allocators.Reserve(state_.pod, occasion);
  co_return JobResult{reserved};
}

Task<JobResult> JobRunner::Perform(job::Unreserve /*job*/) {
  const Status released = co_await tools_.allocators.Release(state_.pod->uid);
  co_return JobResult{released};
}

std::string JobRunner::ProbeAddress() const {
  // On a lone machine the kubelet knows no host address, so manifests count on loopback.
  if (state_.pod->spec.host_network && !tools_.sources.contains(Source::kApi)) return "";
  if (state_.pod->spec.host_network && !node_.stand_in_ip.empty()) return node_.stand_in_ip;
  if (state_.seen.sandboxes.empty()) return "";
  const std::vector<std::string> addresses = PodAddresses(*state_.pod, state_.seen.sandboxes.front(), node_.ips);
  return addresses.empty() ? "" : addresses.front();
}

Task<Status> JobRunner::RunHook(std::string container, std::optional<Handler> Container::* hook, ContainerId id) {
  const Container* spec = state_.pod->FindContainer(container);
  if (spec == nullptr || !(spec->*hook)) co_return {};
  co_return co_await tools_.prober.RunHook({state_.pod, spec, &*(spec->*hook), std::move(id), ProbeAddress()});
}

Task<JobResult> JobRunner::Perform(job::RunPostStart job) {
  const Status ran = co_await RunHook(job.container, &Container::post_start, job.id);
  if (ran) co_return JobResult();
  ++tools_.metrics.StartsOf(state_.pod->FindContainer(job.container)).failed[Reason::kPostStartHookError];
  co_return JobResult{WithReason(ran.error(), Reason::kPostStartHookError)};
}

Task<JobResult> JobRunner::Perform(job::RunPreStop job) {
  const auto ran = co_await WithTimeout(tools_.loop, job.limit, RunHook(job.container, &Container::pre_stop, job.id));
  co_return JobResult{ran.value_or(Status())};
}

Task<JobResult> JobRunner::Perform(job::StopContainer job) {
  // Few runtimes send the signal that a container names, so podloop does wherever it has the process.
  if (job.signal != 0) {
    ExitWatches& exits = tools_.pleg.ObserverOf(state_.pod->uid).exits();
    const auto signalled = co_await WithTimeout(tools_.loop, job.grace, exits.SignalAndAwaitExit(job.id, job.signal));
    if (signalled.value_or(true)) job.grace = 0s;
  }
  Status stopped = co_await runtime().StopContainer(job.id, job.grace);
  if (stopped && job.then_remove) stopped = co_await runtime().RemoveContainer(job.id);
  co_return JobResult{UnlessGone(stopped)};
}

Task<JobResult> JobRunner::Perform(job::Resize job) {
  starts_.ForgetSandboxConfig();
  TrackedRuntime calls = runtime();
  co_return co_await CallForResize(calls, tools_.host, references(), std::move(job));
}

Task<JobResult> JobRunner::Perform(job::StopSandboxes job) {
  TrackedRuntime calls = runtime();
  for (const SandboxId& id : job.ids) {
    const Status stopped = co_await tools_.groups.StopSandbox(calls, id);
    if (!UnlessGone(stopped)) co_return JobResult{stopped};
  }
  co_return JobResult();
}

Task<JobResult> JobRunner::Perform(job::KeepFiles job) {
  for (const Instance& instance : job.instances) {
    co_await WithTimeout(tools_.loop, kLongestFileWork, tools_.host.LinkLog(state_.pod, instance));
    if (instance.state != InstanceState::kExited || !tools_.keep_evidence) continue;
    co_await WithTimeout(tools_.loop, kLongestTakeDown, tools_.keep_evidence(state_.pod, instance));
  }
  co_return JobResult();
}

Task<JobResult> JobRunner::Perform(job::RemoveGarbage job) {
  for (const Instance& instance : job.instances) {
    // Files first: once the runtime has let go of an instance, nothing would lead to them.
    if (instance.state == InstanceState::kExited) {
      co_await WithTimeout(tools_.loop, kLongestFileWork, tools_.host.RemoveInstanceFiles(state_.pod, instance));
    }
    const Status removed = co_await runtime().RemoveContainer(instance.id);
    if (!UnlessGone(removed)) co_return JobResult{removed};
  }
  for (const SandboxId& id : job.sandboxes) {
    Status removed;
    if (std::ranges::count(job.unstopped, id) > 0) removed = co_await runtime().StopSandbox(id);
    if (removed) removed = co_await runtime().RemoveSandbox(id);
    if (!UnlessGone(removed)) co_return JobResult{removed};
  }
  co_return JobResult();
}

Task<JobResult> JobRunner::Perform(job::ReleaseVolumes /*job*/) {
  return TakeDown(tools_.loop, tools_.host.Release(state_.pod->uid));
}

Task<JobResult> JobRunner::Perform(job::RemoveFolders /*job*/) {
  return TakeDown(tools_.loop, tools_.host.Remove(state_.pod->uid));
}

}  // namespace podloop
