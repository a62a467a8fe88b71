#include "agent/app/runtime_adapters.h"

#include "runtime/logs/log_paths.h"
#include "runtime/logs/log_reader.h"
#include "runtime/volumes/planned_paths.h"

namespace podloop {
namespace {

Task<Result<CommandResult>> RunCommand(TrackedRuntime runtime, ContainerId id, std::vector<std::string> command,
                                       Seconds timeout) {
  auto output = co_await runtime.ExecSync(std::move(id), std::move(command), timeout);
  if (!output) co_return output.error();
  co_return CommandResult{output->exit_code, std::move(output->out) + output->err};
}

// Statistics go through the container's shim, as an exec does.
Task<bool> ShimAnswers(TrackedRuntime runtime, ContainerId id) {
  const auto stats = co_await runtime.Stats(std::move(id));
  co_return static_cast<bool>(stats);
}

Task<bool> RuntimeAnswers(TrackedRuntime runtime) {
  const auto version = co_await runtime.Version();
  co_return static_cast<bool>(version);
}

Task<Result<cri::RuntimeStatus>> AskStatus(TrackedRuntime runtime) {
  co_return co_await runtime.RuntimeStatus(/*verbose=*/false);
}

Task<Result<std::string>> LocalImageId(TrackedRuntime runtime, std::string name) {
  const auto image = co_await runtime.ImageStatus(std::move(name));
  if (!image) co_return image.error();
  co_return image->id;
}

Task<Status> FetchImage(TrackedRuntime runtime, ImagePuller& images, References& references, PodPtr pod, ImageUse use) {
  const auto image = co_await images.Ensure(runtime, references, std::move(pod), std::move(use), std::nullopt);
  co_return image ? Status() : image.error();
}

Task<bool> HasUsableImage(TrackedRuntime runtime, ImagePuller& images, References& references, PodPtr pod,
                          ImageUse use) {
  co_return co_await images.HasUsable(runtime, references, std::move(pod), std::move(use));
}

}  // namespace

ExecRunner ExecThrough(const RuntimeFor& runtime) {
  return {.run =
              [=](PodPtr pod, ContainerId id, std::vector<std::string> command, Seconds timeout) {
                return RunCommand(runtime(std::move(pod)), std::move(id), std::move(command), timeout);
              },
          .answers = [=](PodPtr pod, ContainerId id) { return ShimAnswers(runtime(std::move(pod)), std::move(id)); },
          .is_up = [=] { return RuntimeAnswers(runtime(nullptr)); },
          .variables = [=](PodPtr pod, ContainerId id) { return runtime(std::move(pod)).Variables(std::move(id)); },
          .redact = [=](PodPtr pod, ContainerId id,
                        Redaction text) { return runtime(std::move(pod)).Redact(std::move(id), std::move(text)); }};
}

ReleaseHost ReleaseHostOf(Loop& loop, RuntimeFor runtime, ImagePuller& images, References& references,
                          const PathSettings& paths) {
  return {.image_id = [=](std::string image) { return LocalImageId(runtime(nullptr), std::move(image)); },
          .ensure_image =
              [=, &images, &references](const PodPtr& pod, ImageUse use) {
                return FetchImage(runtime(pod), images, references, pod, std::move(use));
              },
          .forget_pulls = [&images](const PodUid& uid) { images.Forget(uid); },
          .check_host_paths = [&loop, &paths](PodPtr pod) { return CheckHostPaths(loop, std::move(pod), paths); },
          .last_log =
              [&loop, &paths](const PodPtr& pod, const Instance& instance, int lines, size_t bytes) {
                return Offload(loop, [=, file = LogFile(paths, *pod, instance.name, instance.attempt)] {
                  return LastLogLines(file, lines, bytes);
                });
              },
          .runtime_status = [=] { return AskStatus(runtime(nullptr)); },
          .may_use_image =
              [=, &images, &references](const PodPtr& pod, ImageUse use) {
                return HasUsableImage(runtime(pod), images, references, pod, std::move(use));
              }};
}

Granted GrantedBy(const Allocators& allocators, const Pod& pod, const Container& container) {
  Granted granted{.edits = allocators.EditsFor(pod, container)};
  for (const PluginDevice& device : allocators.HoldingsOf(pod, container).devices) ++granted.counts[device.resource];
  return granted;
}

}  // namespace podloop
