#include <algorithm>

#include "agent/core/pod_actions.h"
#include "status/pod_status_builder.h"

namespace podloop {
namespace {

// Longer than any call that could still be making the holder of a name.
constexpr Duration kAbandonedName = 5min;

// The id of the holder, which runtimes put in their message.
std::string HolderIn(std::string_view message) {
  constexpr std::string_view kHex = "0123456789abcdef";
  constexpr size_t kIdLength = 64;
  for (size_t begin = message.find_first_of(kHex); begin != std::string_view::npos;) {
    const size_t end = std::min(message.find_first_not_of(kHex, begin), message.size());
    if (end - begin == kIdLength) return std::string(message.substr(begin, kIdLength));
    begin = message.find_first_of(kHex, end);
  }
  return "";
}

}  // namespace

Error Because(std::string_view reason, Error error) {
  if (error.reason.empty()) error.reason = reason;
  return error;
}

void PodActions::Rest() {
  activity_ = {};
  sandbox_config_.reset();
}

Task<Status> PodActions::Prepare() {
  activity_ = "preparing its volumes";
  const Status prepared = co_await context_.host.Prepare(pod_, references());
  co_return prepared ? prepared : Because("FailedMount", prepared.error());
}

Task<Status> PodActions::LoadSandboxConfig(int attempt) {
  if (sandbox_config_ && sandbox_config_->metadata.attempt == attempt) co_return {};
  auto config = co_await context_.host.SandboxConfig(pod_, references(), attempt);
  if (!config) co_return config.error();
  sandbox_config_ = std::make_unique<cri::SandboxConfig>(std::move(*config));
  co_return {};
}

Task<Status> PodActions::StartSandbox(int attempt) {
  activity_ = "creating its sandbox";
  attempt = AttemptPastConflicts("", attempt);
  ++context_.metrics.sandboxes.tried;
  const Status configured = co_await LoadSandboxConfig(attempt);
  const auto made = configured ? co_await runtime().RunSandbox(*sandbox_config_) : configured.error();
  if (made) {
    conflicts_.erase("");
    co_return {};
  }
  if (made.Is(Code::kAlreadyExists)) co_await NoteConflict("", attempt, made.error().message);
  Error error{"Failed to create pod sandbox: " + made.error().message, made.error().code, "FailedCreatePodSandBox"};
  ++context_.metrics.sandboxes.failed[error.reason];
  co_return error;
}

// A taken name is what keeps a call whose answer was lost from making a twin, so it is not simply stepped over: its
// holder is most often ours and about to be listed. Only a dead holder, or one that never comes to exist, is passed by.
Task<> PodActions::NoteConflict(std::string container, int attempt, std::string message) {
  const TimePoint now = context_.loop.Now();
  const std::string holder = HolderIn(message);
  bool dead = false;
  bool absent = holder.empty();
  if (!absent && container.empty()) {
    const auto status = co_await runtime().SandboxStatus(SandboxId(holder), /*verbose=*/false);
    dead = status && !status->ready;
    absent = status.Is(Code::kNotFound);
  } else if (!absent) {
    const auto status = co_await runtime().ContainerStatus(ContainerId(holder), /*verbose=*/false);
    dead = status && status->state == InstanceState::kExited;
    absent = status.Is(Code::kNotFound);
  }
  Conflict& conflict = conflicts_.try_emplace(container, Conflict{now}).first->second;
  if (dead || (absent && now - conflict.since > kAbandonedName)) conflict = {now, attempt + 1};
}

int PodActions::AttemptPastConflicts(const std::string& container, int attempt) const {
  const auto conflict = conflicts_.find(container);
  return conflict == conflicts_.end() ? attempt : std::max(attempt, conflict->second.next_attempt);
}

Task<Result<cri::Image>> PodActions::EnsureImage(std::string container) {
  const Status configured = co_await LoadSandboxConfig(observed_.sandboxes.front().attempt);
  if (!configured) co_return Because("CreateContainerConfigError", configured.error());
  activity_ = fmt::format("getting image \"{}\"", pod_->FindContainer(container)->image);
  TrackedRuntime calls = runtime();
  co_return co_await context_.images.Ensure(calls, references(), pod_, container, *sandbox_config_);
}

std::vector<std::string> PodActions::Addresses() const {
  if (observed_.sandboxes.empty()) return {};
  return PodAddresses(*pod_, observed_.sandboxes.front(), context_.node.ips);
}

Task<Result<ContainerId>> PodActions::Create(StartAction start, cri::Image image) {
  activity_ = fmt::format("creating container {}", start.container);
  InstanceRequest request{start.container, AttemptPastConflicts(start.container, start.attempt), std::move(image),
                          Addresses()};
  if (const std::string& name = pod_->FindContainer(start.container)->target_container; !name.empty()) {
    const Instance* target = observed_.Newest(name);
    if (target == nullptr || target->state != InstanceState::kRunning) {
      co_return Error{fmt::format("target container {} is not running", name), Code::kFailed,
                      "CreateContainerConfigError"};
    }
    request.target = target->id;
  }
  auto config = co_await context_.host.ContainerConfig(pod_, references(), std::move(request));
  if (!config) co_return Because("CreateContainerConfigError", config.error());
  const int attempt = config->attempt;
  auto made = co_await runtime().CreateContainer(observed_.sandboxes.front().id, std::move(*config), *sandbox_config_);
  if (made.Is(Code::kAlreadyExists)) co_await NoteConflict(start.container, attempt, made.error().message);
  if (!made) co_return Because("CreateContainerError", made.error());
  conflicts_.erase(start.container);
  context_.Record(*pod_, Event::Kind::kNormal, "Created", "Created container: " + start.container, start.container);
  co_return made;
}

Task<Status> PodActions::Start(std::string container, ContainerId id) {
  activity_ = fmt::format("starting container {}", container);
  const Status started = co_await runtime().StartContainer(id);
  if (!started) co_return Because("RunContainerError", started.error());
  context_.Record(*pod_, Event::Kind::kNormal, "Started", "Started container " + container, container);
  co_return {};
}

Task<Status> PodActions::RunHook(std::string container, std::optional<Handler> Container::* hook, ContainerId id) {
  const Container* spec = pod_->FindContainer(container);
  if (spec == nullptr || !(spec->*hook)) co_return {};
  co_return co_await context_.prober.RunHook({pod_, spec, &*(spec->*hook), std::move(id), ProbeAddress()});
}

std::string PodActions::ProbeAddress() const {
  // On a lone machine the kubelet knows no host address, so manifests count on loopback.
  if (pod_->spec.host_network && !context_.sources.contains(Source::kApi)) return "";
  const std::vector<std::string> addresses = Addresses();
  return addresses.empty() ? "" : addresses.front();
}

Task<Status> PodActions::RunPostStart(std::string container, ContainerId id) {
  activity_ = fmt::format("running the postStart hook of {}", container);
  const Status ran = co_await RunHook(container, &Container::post_start, std::move(id));
  if (ran) co_return {};
  context_.Record(*pod_, Event::Kind::kWarning, "FailedPostStartHook", "PostStartHook failed", container);
  co_return Error{ran.error().message, ran.error().code, "PostStartHookError"};
}

}  // namespace podloop
