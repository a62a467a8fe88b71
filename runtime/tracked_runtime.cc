#include "runtime/tracked_runtime.h"

#include <algorithm>

#include "base/loop/async.h"
#include "runtime/deadlines.h"
#include "runtime/received_values.h"
#include "runtime/wording.h"

namespace podloop {
namespace {

template <class T>
Task<T> WithDeadline(CallTracker& tracker, PodPtr pod, CallTerms terms, Task<T> call) {
  CallTracker::Call tracked(tracker, std::move(pod), std::move(terms));
  std::optional<T> reply = co_await WithTimeout(tracker.loop(), tracked.TimeLimit(), std::move(call));
  if (!reply) reply.emplace(tracked.TimeoutError());
  tracked.End(*reply ? nullptr : &reply->error());
  co_return std::move(*reply);
}

Task<Result<ContainerId>> RedactedCreation(PodPtr pod, std::string container, StringMap variables,
                                           Task<Result<ContainerId>> call) {
  Result<ContainerId> made = co_await call;
  // The holder of a name is read from the message, which quotes nothing else.
  if (made || made.Is(Code::kAlreadyExists)) co_return made;
  Redaction text(made.error().message);
  text.HideVariables(pod->FindContainer(container), variables);
  co_return Reworded(made.error(), text.Text());
}

Task<Status> RedactedStart(TrackedRuntime view, ContainerId id, Task<Status> call) {
  const Status started = co_await call;
  if (started || started.Is(Code::kUnavailable)) co_return started;
  std::string message = co_await view.Redact(std::move(id), Redaction(started.error().message));
  co_return Reworded(started.error(), std::move(message));
}

Task<Result<cri::ContainerStatus>> RedactedStatus(TrackedRuntime view, Task<Result<cri::ContainerStatus>> call) {
  Result<cri::ContainerStatus> status = co_await call;
  if (!status || status->message.empty()) co_return status;
  Redaction text(std::move(status->message));
  for (const std::string_view phrase : cri::TellingPhrases()) text.Keep(phrase);
  status->message = co_await view.Redact(status->id, std::move(text));
  co_return status;
}

Task<Result<StringMap>> VariablesFrom(Task<Result<cri::ContainerStatus>> call) {
  const Result<cri::ContainerStatus> status = co_await call;
  if (!status) co_return status.error();
  std::optional<StringMap> variables = VariablesIn(*status);
  if (!variables) co_return Error{"the runtime does not tell a container's environment", Code::kUnimplemented};
  co_return std::move(*variables);
}

// A registry may redirect to a signed URL, which the runtime quotes.
Task<Result<std::string>> WithoutQueries(Task<Result<std::string>> pull) {
  Result<std::string> pulled = co_await pull;
  if (pulled) co_return pulled;
  co_return Reworded(pulled.error(), Redaction(pulled.error().message).Text());
}

}  // namespace

template <class T>
Task<T> TrackedRuntime::Track(CallTerms terms, Task<T> call) const {
  return WithDeadline(tracker_, pod_, std::move(terms), std::move(call));
}

Task<Result<cri::ContainerStatus>> TrackedRuntime::Inspect(ContainerId id) const {
  return Track({.operation = Operation::kContainerStatus, .target = id.value, .quiet = true},
               inner_.ContainerStatus(id, /*verbose=*/true));
}

Task<Result<StringMap>> TrackedRuntime::Variables(ContainerId id) const {
  return VariablesFrom(Inspect(std::move(id)));
}

Task<std::string> TrackedRuntime::Redact(ContainerId id, Redaction text) const {
  return RedactIn(*this, std::move(id), std::move(text));
}

Task<std::string> TrackedRuntime::RedactIn(TrackedRuntime view, ContainerId id, Redaction text) {
  const PodPtr pod = view.pod_;
  if (text.empty()) co_return "";
  for (const Container& container : pod->spec.containers) text.HideVariables(&container, LiteralVariables(container));
  if (!ReceivesValues(*pod)) co_return text.Text();
  Result<cri::ContainerStatus> status = co_await view.Inspect(std::move(id));
  if (!status) {
    text.HideAll();
    co_return text.Text();
  }
  co_return co_await Offload(view.tracker_.loop(),
                             [pod, status = std::move(*status), text = std::move(text)]() mutable {
                               HideReceivedValues(*pod, status, text);
                               return text.Text();
                             });
}

Task<Result<cri::Version>> TrackedRuntime::Version() { return Track({Operation::kVersion}, inner_.Version()); }

Task<Result<cri::RuntimeStatus>> TrackedRuntime::RuntimeStatus(bool verbose) {
  return Track({Operation::kRuntimeStatus}, inner_.RuntimeStatus(verbose));
}

Task<Result<CgroupDriver>> TrackedRuntime::RuntimeConfig() {
  return Track({Operation::kRuntimeConfig}, inner_.RuntimeConfig());
}

Task<Status> TrackedRuntime::UpdatePodCidr(std::string cidr) {
  return Track({Operation::kUpdatePodCidr, cidr}, inner_.UpdatePodCidr(cidr));
}

Task<Status> TrackedRuntime::WatchEvents(std::function<void(PodUid, ContainerId)> on_event) {
  return inner_.WatchEvents(std::move(on_event));
}

Task<Result<SandboxId>> TrackedRuntime::RunSandbox(cri::SandboxConfig config) {
  CallTerms terms{
      .operation = Operation::kRunSandbox, .target = config.metadata.name, .handler = config.runtime_handler};
  return Track(std::move(terms), inner_.RunSandbox(std::move(config)));
}

Task<Status> TrackedRuntime::StopSandbox(SandboxId id) {
  return Track({Operation::kStopSandbox, id.value}, inner_.StopSandbox(id));
}

Task<Status> TrackedRuntime::RemoveSandbox(SandboxId id) {
  return Track({Operation::kRemoveSandbox, id.value}, inner_.RemoveSandbox(id));
}

Task<Result<cri::SandboxStatus>> TrackedRuntime::SandboxStatus(SandboxId id, bool verbose) {
  return Track({Operation::kSandboxStatus, id.value}, inner_.SandboxStatus(id, verbose));
}

Task<Result<std::vector<cri::SandboxEntry>>> TrackedRuntime::ListSandboxes(PodUid pod) {
  return Track({Operation::kListSandboxes}, inner_.ListSandboxes(std::move(pod)));
}

Task<Result<ContainerId>> TrackedRuntime::CreateContainer(SandboxId sandbox, cri::ContainerConfig config,
                                                          cri::SandboxConfig sandbox_config) {
  CallTerms terms{Operation::kCreateContainer, config.name};
  StringMap variables(config.env.begin(), config.env.end());
  auto call = inner_.CreateContainer(std::move(sandbox), std::move(config), std::move(sandbox_config));
  if (pod_) call = RedactedCreation(pod_, terms.target, std::move(variables), std::move(call));
  return Track(std::move(terms), std::move(call));
}

Task<Status> TrackedRuntime::StartContainer(ContainerId id, cri::Caller caller) {
  auto call = inner_.StartContainer(id, caller);
  if (pod_) call = RedactedStart(*this, id, std::move(call));
  return Track({Operation::kStartContainer, id.value}, std::move(call));
}

Task<Status> TrackedRuntime::StopContainer(ContainerId id, Seconds grace) {
  grace = std::min(grace, kLongestWait);
  return Track({Operation::kStopContainer, id.value, grace}, inner_.StopContainer(id, grace));
}

Task<Status> TrackedRuntime::RemoveContainer(ContainerId id) {
  return Track({Operation::kRemoveContainer, id.value}, inner_.RemoveContainer(id));
}

Task<Result<cri::ContainerStatus>> TrackedRuntime::ContainerStatus(ContainerId id, bool verbose) {
  auto call = Track({Operation::kContainerStatus, id.value}, inner_.ContainerStatus(id, verbose));
  return pod_ ? RedactedStatus(*this, std::move(call)) : std::move(call);
}

Task<Result<std::vector<cri::ContainerEntry>>> TrackedRuntime::ListContainers(PodUid pod) {
  return Track({Operation::kListContainers}, inner_.ListContainers(std::move(pod)));
}

Task<Status> TrackedRuntime::UpdateContainer(ContainerId id, cri::LinuxResources resources) {
  return Track({Operation::kUpdateContainer, id.value}, inner_.UpdateContainer(id, std::move(resources)));
}

Task<Status> TrackedRuntime::UpdateSandbox(SandboxId id, cri::LinuxResources overhead, cri::LinuxResources resources) {
  return Track({Operation::kUpdateSandbox, id.value},
               inner_.UpdateSandbox(id, std::move(overhead), std::move(resources)));
}

Task<Status> TrackedRuntime::ReopenLog(ContainerId id) {
  return Track({Operation::kReopenLog, id.value}, inner_.ReopenLog(id));
}

Task<Result<cri::ExecOutput>> TrackedRuntime::ExecSync(ContainerId id, std::vector<std::string> command,
                                                       Seconds timeout) {
  timeout = std::min(timeout, kLongestWait);
  CallTerms terms{Operation::kExecSync, id.value, timeout, /*quiet=*/timeout > 0s};
  if (!terms.quiet) terms.command = command;
  return Track(std::move(terms), inner_.ExecSync(id, std::move(command), timeout));
}

Task<Result<std::string>> TrackedRuntime::OpenStream(cri::StreamRequest request) {
  CallTerms terms{OperationOf(request), request.container.empty() ? request.sandbox.value : request.container.value};
  return Track(std::move(terms), inner_.OpenStream(std::move(request)));
}

Task<Result<cri::ContainerStats>> TrackedRuntime::Stats(ContainerId id) {
  return Track({Operation::kStats, id.value}, inner_.Stats(id));
}

Task<Result<std::vector<cri::ContainerStats>>> TrackedRuntime::ListStats(PodUid pod) {
  return Track({Operation::kListStats}, inner_.ListStats(std::move(pod)));
}

Task<Result<cri::Image>> TrackedRuntime::ImageStatus(std::string image) {
  return Track({Operation::kImageStatus, image}, inner_.ImageStatus(image));
}

Task<Result<std::vector<cri::Image>>> TrackedRuntime::ListImages() {
  return Track({Operation::kListImages}, inner_.ListImages());
}

Task<Result<std::string>> TrackedRuntime::PullImage(std::string image, std::optional<cri::Credentials> credentials,
                                                    std::optional<cri::SandboxConfig> sandbox_config) {
  return Track({Operation::kPullImage, image},
               WithoutQueries(inner_.PullImage(image, std::move(credentials), std::move(sandbox_config))));
}

Task<Status> TrackedRuntime::RemoveImage(std::string image) {
  return Track({Operation::kRemoveImage, image}, inner_.RemoveImage(image));
}

Task<Result<cri::ImageFilesystem>> TrackedRuntime::ImageFilesystem() {
  return Track({Operation::kImageFilesystem}, inner_.ImageFilesystem());
}

}  // namespace podloop
