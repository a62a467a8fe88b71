#include "agent/node/mount_namespace.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "agent/node/same_file.h"
#include "base/files.h"
#include "base/log.h"
#include "base/proc.h"

namespace podloop {
namespace {

constexpr std::string_view kPrivateMountsRemedy =
    "Run podloop in the machine's mount namespace: take PrivateMounts, PrivateTmp, ProtectSystem and the like out of "
    "its unit, or in a container bind --root-dir with rshared";

std::optional<MountView> MountViewOf(const std::string& process, const Settings& settings) {
  struct stat space{};
  if (stat((process + "/ns/mnt").c_str(), &space) != 0) return std::nullopt;
  const auto mount = MountHolding(process, ResolvedPath(settings.paths.root_dir));
  if (!mount) return std::nullopt;
  const auto is_same_there = [&](const std::string& path) {
    if (path.empty()) return true;
    const std::string resolved = ResolvedPath(path);
    return IsSameFile(NearestExisting(resolved), NearestExisting(process + "/root" + resolved));
  };
  const std::initializer_list<std::string> paths{settings.paths.root_dir, settings.paths.pod_logs_dir,
                                                 settings.sources.static_pod_path, settings.cluster.kubeconfig};
  // With another /proc there, podloop would not find itself or its pods' processes.
  return MountView{space.st_ino, *mount,
                   IsSameFile(process + "/ns/pid", "/proc/self/ns/pid") && std::ranges::all_of(paths, is_same_there)};
}

}  // namespace

MountChoice ChooseMountNamespace(const MountView& own, const MountView& runtime, const std::optional<MountView>& init) {
  const auto reaches_runtime = [&](const MountView& view) {
    return view.space == runtime.space || Propagates(view.root_dir_mount, runtime.root_dir_mount);
  };
  if (reaches_runtime(own)) return MountChoice::kStay;
  if (init && init->same_files && reaches_runtime(*init)) return MountChoice::kJoinInit;
  return runtime.same_files ? MountChoice::kJoinRuntime : MountChoice::kImpossible;
}

Result<pid_t> MountNamespaceToJoin(pid_t runtime, const Settings& settings) {
  const std::string process = fmt::format("/proc/{}", runtime);
  if (IsSameFile(process + "/ns/mnt", "/proc/self/ns/mnt")) return 0;
  const auto own = MountViewOf("/proc/self", settings);
  const auto theirs = MountViewOf(process, settings);
  if (!own || !theirs) return 0;
  switch (ChooseMountNamespace(*own, *theirs, MountViewOf("/proc/1", settings))) {
    case MountChoice::kStay: return 0;
    case MountChoice::kJoinInit: return 1;
    case MountChoice::kJoinRuntime: return runtime;
    case MountChoice::kImpossible: break;
  }
  return Error{fmt::format("the runtime (pid {}) would not see the volumes that podloop mounts under {}, and has other "
                           "files at podloop's paths. {}",
                           runtime, settings.paths.root_dir, kPrivateMountsRemedy),
               Code::kInvalid};
}

Status JoinMountNamespace(pid_t process) {
  std::error_code ignored;
  const std::string working_folder = std::filesystem::current_path(ignored);
  const auto space = OpenFile(fmt::format("/proc/{}/ns/mnt", process), O_RDONLY);
  if (!space || setns(space->get(), CLONE_NEWNS) != 0) {
    const Error cause = space ? SystemError("setns", errno) : space.error();
    return Reworded(cause, fmt::format("the runtime would not see the volumes that podloop mounts, and podloop cannot "
                                       "join the mount namespace of pid {} ({}). {}",
                                       process, cause.message, kPrivateMountsRemedy));
  }
  if (chdir(working_folder.c_str()) != 0) log::Warn("{}", SystemError("chdir " + working_folder, errno).message);
  log::Warn(
      "podloop has joined the mount namespace of pid {}, since the runtime would not see volumes mounted in its "
      "own; what was hidden or read-only only there no longer is",
      process);
  return {};
}

}  // namespace podloop
