#include "agent/pod/job_runner.h"

#include "agent/pod/resize_calls.h"
#include "agent/pod/stops.h"
#include "base/version.h"
#include "runtime/groups/group_marks.h"
#include "runtime/wording.h"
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

Error SandboxFailure(const Error& error) {
  return {"Failed to create pod sandbox: " + error.message, error.code, Reason::kFailedCreatePodSandBox};
}

Task<job::NameHolder> FindNameHolder(TrackedRuntime runtime, bool is_sandbox, std::string message) {
  using enum job::NameHolder;
  const std::string holder = cri::NameHolderIn(message);
  if (holder.empty()) co_return kAbsent;
  if (is_sandbox) {
    const auto status = co_await runtime.SandboxStatus(SandboxId(holder), /*verbose=*/false);
    if (status) co_return status->ready ? kAlive : kDead;
    co_return status.Is(Code::kNotFound) ? kAbsent : kAlive;
  }
  const auto status = co_await runtime.ContainerStatus(ContainerId(holder), /*verbose=*/false);
  if (status) co_return status->state == InstanceState::kExited ? kDead : kAlive;
  co_return status.Is(Code::kNotFound) ? kAbsent : kAlive;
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
  ObservedPod look = tools_.pleg.Known(state_.pod->uid);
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

Task<Status> JobRunner::LoadSandboxConfig(int life, int attempt) {
  const std::string label = std::to_string(life);
  const bool loaded = sandbox_config_ && sandbox_config_->metadata.attempt == attempt &&
                      sandbox_config_->labels.find(cri::kLifeLabel)->second == label;
  if (loaded) co_return {};
  auto config = co_await tools_.host.SandboxConfig(state_.pod, references(), attempt);
  if (!config) co_return config.error();
  config->labels[std::string(cri::kLifeLabel)] = label;
  tools_.allocators.EditSandbox(*state_.pod, *config);
  UnmarkSeat(config->annotations);
  sandbox_config_ = std::make_shared<const cri::SandboxConfig>(std::move(*config));
  co_return {};
}

Task<Result<InstanceRequest>> JobRunner::GetImages(job::Configure job, job::Configs configs) {
  const PodPtr pod = state_.pod;
  TrackedRuntime calls = runtime();
  InstanceRequest request{
      .container = job.container, .attempt = job.attempt, .pod_ips = job.pod_ips, .target = job.target};
  for (const ImageUse& use : ImagesOf(pod->spec, *pod->FindContainer(job.container))) {
    const Instance* last = use.volume.empty() ? state_.seen.Newest(job.container) : nullptr;
    std::string last_image_id = last != nullptr ? last->image_id : "";
    auto image =
        co_await tools_.images.Ensure(calls, references(), pod, use, *configs.sandbox, std::move(last_image_id));
    if (!image) co_return image.error();
    if (use.volume.empty()) {
      request.image = std::move(*image);
    } else {
      request.volume_images[use.volume] = image->id;
    }
  }
  co_return request;
}

Task<Result<cri::ContainerConfig>> JobRunner::ContainerConfig(job::Configure job, job::Configs& configs) {
  const PodPtr pod = state_.pod;
  Result<InstanceRequest> request = co_await GetImages(job, configs);
  if (!request) co_return request.error();
  if (const std::string& target = pod->FindContainer(job.container)->target_container;
      !target.empty() && job.target.empty()) {
    co_return Error{fmt::format("target container {} is not running", target)};
  }
  const cri::ContainerEdits edits = tools_.allocators.EditsFor(*pod, *pod->FindContainer(job.container));
  if (Status fit = cri::CheckEdits(edits, tools_.runtime_health.version); !fit) co_return fit.error();
  request->granted_env = edits.env;
  configs.pass = co_await tools_.starts.containers.Enter();
  auto config = co_await tools_.host.ContainerConfig(pod, references(), std::move(*request));
  if (!config) co_return config;
  // Last, since a plugin may reset its device for it, and a missing ConfigMap would have that repeated.
  const Status ready = co_await tools_.allocators.BeforeCreate(pod, job.container);
  if (!ready) co_return ready.error();
  cri::ApplyEdits(edits, *config);
  config->labels[std::string(cri::kLifeLabel)] = std::to_string(job.life);
  if (!pod->IsStatic()) config->annotations[std::string(cri::kSizeAnnotation)] = EncodeSize(job.size);
  if (const int rank = StopRank(*pod, *pod->FindContainer(job.container)); rank > 0) {
    config->annotations[std::string(cri::kStopRankAnnotation)] = std::to_string(rank);
  }
  co_return config;
}

Task<JobResult> JobRunner::Perform(job::Configure job) {
  Status status = co_await LoadSandboxConfig(job.life, job.sandbox_attempt);
  job::Configs configs{sandbox_config_};
  if (status && job.container.empty()) {
    configs.pass = co_await tools_.starts.sandboxes.Enter();
    configs.seat = co_await tools_.groups.TakeSeat(state_.pod);
  }
  if (status && !job.container.empty()) {
    auto config = co_await ContainerConfig(job, configs);
    if (config) {
      configs.container = std::make_shared<const cri::ContainerConfig>(std::move(*config));
    } else {
      status = config.error();
    }
  }
  if (status) co_return JobResult{.yield = std::move(configs)};
  status = job.container.empty() ? SandboxFailure(status.error())
                                 : WithReason(status.error(), Reason::kCreateContainerConfigError);
  CountStart(job.container, status);
  co_return JobResult{status};
}

WorkerMetrics::Starts& JobRunner::StartsOf(const std::string& container) const {
  const Container* spec = state_.pod->FindContainer(container);
  if (spec == nullptr) return tools_.metrics.sandboxes;
  return tools_.metrics.containers[spec->role == ContainerRole::kSidecar ? ContainerRole::kInit : spec->role];
}

void JobRunner::CountStart(const std::string& container, const Status& outcome) {
  WorkerMetrics::Starts& starts = StartsOf(container);
  ++starts.tried;
  if (!outcome) ++starts.failed[outcome.error().reason];
}

Task<JobResult> JobRunner::Perform(job::RunSandbox job) {
  TrackedRuntime calls = runtime();
  const auto made = co_await tools_.groups.RunSandbox(calls, *job.configs.sandbox, job.configs.seat);
  JobResult result{made ? Status() : SandboxFailure(made.error())};
  CountStart("", result.status);
  if (made.Is(Code::kAlreadyExists))
    result.yield = co_await FindNameHolder(runtime(), /*is_sandbox=*/true, made.error().message);
  co_return result;
}

Task<JobResult> JobRunner::Perform(job::StartContainer job) {
  const auto record = [&](const char* reason, const char* before_name, const char* since_1_35) {
    std::string message = KubernetesMinor() >= 35 ? since_1_35 : before_name + job.container;
    tools_.recorder.Send(state_.pod.get(), {Event::Kind::kNormal, reason, std::move(message), job.container});
  };
  JobResult result;
  Result<ContainerId> id = job.created;
  if (job.created.empty()) {
    cri::SandboxConfig sandbox = *job.configs.sandbox;
    if (const Seat* seat = tools_.pleg.FindSeat(state_.pod->uid, job.sandbox)) MarkSeat(*seat, sandbox.annotations);
    id = co_await runtime().CreateContainer(job.sandbox, *job.configs.container, std::move(sandbox));
    if (id) record("Created", "Created container: ", "Container created");
  }
  if (!id) {
    result.status = WithReason(id.error(), Reason::kCreateContainerError);
    if (id.Is(Code::kAlreadyExists))
      result.yield = co_await FindNameHolder(runtime(), /*is_sandbox=*/false, id.error().message);
  } else if (const Status started = co_await runtime().StartContainer(*id, job.caller); started) {
    record("Started", "Started container ", "Container started");
  } else {
    result.status = WithReason(started.error(), Reason::kRunContainerError);
    const bool unanswered = started.Is(Code::kUnavailable) || started.Is(Code::kTimeout);
    if (job.created.empty() && !unanswered) result.yield = *id;
  }
  CountStart(job.container, result.status);
  co_return result;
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
  ++StartsOf(job.container).failed[Reason::kPostStartHookError];
  co_return JobResult{WithReason(ran.error(), Reason::kPostStartHookError)};
}

Task<JobResult> JobRunner::Perform(job::RunPreStop job) {
  const auto ran = co_await WithTimeout(tools_.loop, job.limit, RunHook(job.container, &Container::pre_stop, job.id));
  co_return JobResult{ran.value_or(Status())};
}

Task<JobResult> JobRunner::Perform(job::StopContainer job) {
  // Few runtimes send the signal that a container names, so podloop does wherever it has the process.
  if (job.signal != 0) {
    const auto signalled = co_await WithTimeout(tools_.loop, job.grace,
                                                tools_.pleg.SignalAndAwaitExit(state_.pod->uid, job.id, job.signal));
    if (signalled.value_or(true)) job.grace = 0s;
  }
  Status stopped = co_await runtime().StopContainer(job.id, job.grace);
  if (stopped && job.then_remove) stopped = co_await runtime().RemoveContainer(job.id);
  co_return JobResult{UnlessGone(stopped)};
}

Task<JobResult> JobRunner::Perform(job::Resize job) {
  sandbox_config_.reset();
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
