#include "agent/pod/start_runner.h"

#include <fmt/core.h>

#include "agent/pod/planner.h"
#include "agent/pod/stops.h"
#include "base/version.h"
#include "runtime/groups/group_marks.h"
#include "runtime/wording.h"

namespace podloop {
namespace {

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

}  // namespace

Task<Status> StartRunner::LoadSandboxConfig(int life, int attempt) {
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

Task<> StartRunner::AwaitSandboxTurn(job::Configs& configs) {
  // The next agent must not judge this sandbox by a record from before a restart, a start or an eviction's end. As at
  // the gate, a write that fails holds nothing up.
  std::ignore = co_await tools_.records.Flush(state_.pod->uid);
  // Ahead of the turnstile, past which pods come one by one and each would read the runtime anew.
  ShimGroups::Ticket ticket = co_await tools_.groups.AskForSeat(state_.pod);
  configs.pass = co_await tools_.starts.EnterForSandbox();
  if (ticket) configs.seat = co_await tools_.groups.TakeSeat(state_.pod, std::move(ticket));
}

const Seat* StartRunner::FindSeat(const SandboxId& sandbox) const {
  return tools_.pleg.ObserverOf(state_.pod->uid).FindSeat(sandbox);
}

Task<Result<InstanceRequest>> StartRunner::GetImages(job::Configure job, job::Configs configs) {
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

Task<Status> StartRunner::ConfigureContainer(job::Configure job, job::Configs& configs) {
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
  const ObservedSandbox* sandbox = SandboxInUse(state_);
  const Seat* seat = sandbox != nullptr ? FindSeat(sandbox->id) : nullptr;
  std::string group = seat != nullptr ? seat->group : "";
  configs.pass = co_await tools_.starts.EnterForContainer(std::move(group));
  auto config = co_await tools_.host.ContainerConfig(pod, references(), std::move(*request));
  if (!config) co_return config.error();
  // Last, since a plugin may reset its device for it, and a missing ConfigMap would have that repeated.
  const Status ready = co_await tools_.allocators.BeforeCreate(pod, job.container);
  if (!ready) co_return ready.error();
  cri::ApplyEdits(edits, *config);
  config->labels[std::string(cri::kLifeLabel)] = std::to_string(job.life);
  if (!pod->IsStatic()) config->annotations[std::string(cri::kSizeAnnotation)] = EncodeSize(job.size);
  if (const int rank = StopRank(*pod, *pod->FindContainer(job.container)); rank > 0) {
    config->annotations[std::string(cri::kStopRankAnnotation)] = std::to_string(rank);
  }
  configs.container = std::make_shared<const cri::ContainerConfig>(std::move(*config));
  co_return {};
}

Task<JobResult> StartRunner::Configure(job::Configure job) {
  Status status = co_await LoadSandboxConfig(job.life, job.sandbox_attempt);
  job::Configs configs{sandbox_config_};
  if (status && job.container.empty()) {
    co_await AwaitSandboxTurn(configs);
  } else if (status) {
    status = co_await ConfigureContainer(job, configs);
  }
  if (status) co_return JobResult{.yield = std::move(configs)};
  status = job.container.empty() ? SandboxFailure(status.error())
                                 : WithReason(status.error(), Reason::kCreateContainerConfigError);
  CountStart(job.container, status);
  co_return JobResult{status};
}

void StartRunner::CountStart(const std::string& container, const Status& outcome) {
  WorkerMetrics::Starts& starts = tools_.metrics.StartsOf(state_.pod->FindContainer(container));
  ++starts.tried;
  if (!outcome) ++starts.failed[outcome.error().reason];
}

Task<JobResult> StartRunner::RunSandbox(job::RunSandbox job) {
  TrackedRuntime calls = runtime();
  const auto made = co_await tools_.groups.RunSandbox(calls, *job.configs.sandbox, job.configs.seat);
  JobResult result{made ? Status() : SandboxFailure(made.error())};
  CountStart("", result.status);
  if (made.Is(Code::kAlreadyExists))
    result.yield = co_await FindNameHolder(runtime(), /*is_sandbox=*/true, made.error().message);
  co_return result;
}

Task<JobResult> StartRunner::StartContainer(job::StartContainer job) {
  const auto record = [&](const char* reason, const char* before_name, const char* since_1_35) {
    std::string message = KubernetesMinor() >= 35 ? since_1_35 : before_name + job.container;
    tools_.recorder.Send(state_.pod.get(), {Event::Kind::kNormal, reason, std::move(message), job.container});
  };
  JobResult result;
  Result<ContainerId> id = job.created;
  if (job.created.empty()) {
    cri::SandboxConfig sandbox = *job.configs.sandbox;
    if (const Seat* seat = FindSeat(job.sandbox)) MarkSeat(*seat, sandbox.annotations);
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

}  // namespace podloop
