#include "runtime/wording.h"

namespace podloop::cri {
namespace {

constexpr std::string_view kOomReason = "OOMKilled";
constexpr std::string_view kStartErrorReason = "StartError";
constexpr int kUnknownExitCode = 255;
constexpr std::string_view kNoSandbox = "sandbox ";
constexpr std::string_view kTaskNotMade = "failed to create containerd task";
constexpr std::string_view kTaskNotAwaited = "failed to wait for containerd task";
constexpr std::string_view kNoContainerInfo = "failed to get container info";
constexpr std::string_view kCallCancelled = "context canceled";
constexpr std::string_view kCallExpired = "context deadline exceeded";
constexpr std::string_view kTellingPhrases[] = {kNoSandbox,       kTaskNotMade,   kTaskNotAwaited,
                                                kNoContainerInfo, kCallCancelled, kCallExpired};

bool Mentions(std::string_view message, std::string_view words) {
  return message.find(words) != std::string_view::npos;
}

// containerd makes a task, waits on it and then starts it. Only the last step runs the container's command.
ExitKind StartErrorKind(std::string_view message) {
  if (message.starts_with(kNoSandbox)) return ExitKind::kCalledOff;
  const bool before_start = message.starts_with(kTaskNotMade) || message.starts_with(kTaskNotAwaited) ||
                            message.starts_with(kNoContainerInfo);
  if (!before_start) return ExitKind::kStartFailed;
  const bool caller_left = Mentions(message, kCallCancelled) || Mentions(message, kCallExpired);
  return caller_left ? ExitKind::kCalledOff : ExitKind::kNeverBegan;
}

}  // namespace

ExitKind ExitKindOf(const ContainerStatus& status) {
  if (status.state != InstanceState::kExited) return ExitKind::kOrdinary;
  if (status.reason == kOomReason) return ExitKind::kOomKilled;
  if (status.reason == kStartErrorReason) return StartErrorKind(status.message);
  return status.reason == "Unknown" && status.exit_code == kUnknownExitCode ? ExitKind::kCodeLost : ExitKind::kOrdinary;
}

bool MayHaveLostShim(const Instance& instance) {
  return instance.state == InstanceState::kExited &&
         (instance.exit_code == kUnknownExitCode || instance.reason == kStartErrorReason);
}

std::span<const std::string_view> TellingPhrases() { return kTellingPhrases; }

void MarkOomKilled(Instance& instance) {
  instance.exit_kind = ExitKind::kOomKilled;
  instance.reason = kOomReason;
}

void SetExitCode(Instance& instance, int code) {
  instance.exit_code = code;
  instance.exit_kind = ExitKind::kOrdinary;
  instance.reason = code == 0 ? "Completed" : "Error";
}

bool IsNameConflict(std::string_view message) { return Mentions(message, "is reserved"); }

bool SaysUnimplemented(std::string_view message) { return Mentions(message, "not implemented"); }

std::string NameHolderIn(std::string_view message) {
  constexpr std::string_view kHex = "0123456789abcdef";
  constexpr size_t kIdLength = 64;
  // Only containerd goes on to name the holder. The id in CRI-O's message is that of the request which it refused.
  const size_t after = message.rfind("is reserved for ");
  if (after == std::string_view::npos) return "";
  for (size_t begin = message.find_first_of(kHex, after); begin != std::string_view::npos;) {
    const size_t end = std::min(message.find_first_not_of(kHex, begin), message.size());
    if (end - begin == kIdLength) return std::string(message.substr(begin, kIdLength));
    begin = message.find_first_of(kHex, end);
  }
  return "";
}

}  // namespace podloop::cri
