#include "runtime/groups/group_marks.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop {
namespace {

// The shim groups by this one in the other's absence.
constexpr std::string_view kSandboxIdAnnotation = "io.kubernetes.cri.sandbox-id";
constexpr std::string_view kWorkloadKeyAnnotation = "podloop.io/workload-key";

std::string GroupPrefix(std::string_view ns) { return fmt::format("podloop/{}/", ns); }

}  // namespace

bool SharesShims(const cri::RuntimeStatus& status) {
  const auto text = status.info.find("config");
  if (text == status.info.end() || text->second.find(kShimGroupAnnotation) == std::string::npos) return false;
  const Result<json::value> config = ParseJson(text->second);
  if (!config) return false;
  const JsonView containerd = JsonView(*config)["containerd"];
  const JsonView handler = containerd["runtimes"][containerd["defaultRuntimeName"].Text()];
  return handler["runtimeType"].Text() == "io.containerd.runc.v2" &&
         std::ranges::count(handler["PodAnnotations"].Strings(), kShimGroupAnnotation) > 0;
}

bool ShimHasAnswered(const cri::SandboxStatus& status) {
  const Result<json::value> info = ParseJson(status.info);
  return status.ready && info && JsonView(*info)["processStatus"].Text() == "running";
}

std::string NewGroupName(std::string_view ns, WallTime now, uint64_t serial) {
  return fmt::format("{}{:x}-{}", GroupPrefix(ns), now.time_since_epoch() / 1us, serial);
}

void UnmarkSeat(StringMap& annotations) {
  for (const std::string_view key : {kShimGroupAnnotation, kSandboxIdAnnotation, kWorkloadKeyAnnotation})
    annotations.erase(std::string(key));
}

void MarkSeat(const Seat& seat, StringMap& annotations) {
  annotations[std::string(kShimGroupAnnotation)] = seat.group;
  if (!seat.workload.empty()) annotations[std::string(kWorkloadKeyAnnotation)] = seat.workload;
}

std::optional<Seat> SeatOf(const cri::SandboxStatus& status) {
  const auto group = status.annotations.find(kShimGroupAnnotation);
  if (group == status.annotations.end() || !group->second.starts_with(GroupPrefix(status.metadata.ns)))
    return std::nullopt;
  const auto workload = status.annotations.find(kWorkloadKeyAnnotation);
  return Seat{status.metadata.ns, workload != status.annotations.end() ? workload->second : "", group->second};
}

}  // namespace podloop
