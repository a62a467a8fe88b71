#include "runtime/mounters/nfs_driver.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "runtime/spec/pod_paths.h"

namespace podloop {
namespace {

const NfsVolume* ExportOf(const VolumeRequest& request) {
  if (request.claim.persistent) return std::get_if<NfsVolume>(&request.claim.persistent->source);
  return std::get_if<NfsVolume>(&request.volume->source);
}

}  // namespace

Result<std::string> NfsSource(const NfsVolume& volume) {
  const std::string& server = volume.server;
  const auto fits = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("._-:[]%").find(c) != std::string_view::npos;
  };
  // Whoever may make a pod chooses these, and must not choose the mount program's options.
  if (server.empty() || server.starts_with('-') || !std::ranges::all_of(server, fits)) {
    return Error{fmt::format("nfs.server must be a host name or an address, got \"{}\"", server), Code::kInvalid};
  }
  if (!volume.path.starts_with('/') || volume.path.find('\0') != std::string::npos) {
    return Error{"nfs.path must be an absolute path", Code::kInvalid};
  }
  const bool is_bare_ipv6 = server.find(':') != std::string::npos && !server.starts_with('[');
  return (is_bare_ipv6 ? "[" + server + "]" : server) + ":" + volume.path;
}

bool NfsDriver::Serves(const VolumeRequest& request) const { return ExportOf(request) != nullptr; }

std::string NfsDriver::FolderOf(const PodUid& uid) const {
  return PodFolder(paths_, uid) + "/volumes/kubernetes.io~nfs";
}

Task<Result<BoundVolume>> NfsDriver::SetUp(VolumeRequest request) {
  const NfsVolume& volume = *ExportOf(request);
  const Result<std::string> source = NfsSource(volume);
  if (!source) co_return source.error();
  BoundVolume& claim = request.claim;
  std::string name = request.volume->name;
  std::vector<std::string> options;
  if (claim.persistent) {
    // As with the kubelet, the claim alone says whether it is read-only.
    name = claim.persistent->name;
    options = claim.persistent->mount_options;
  } else {
    claim.read_only = volume.read_only;
  }
  if (IsOnlyRead(request)) options.emplace_back("ro");
  const PodUid& uid = request.pod->uid;
  MountJobs::SetUpWork work = std::bind_front(&NfsDriver::Mount, this, *source, options, FolderOf(uid) + "/" + name);
  const MountJobs::Place place = co_await jobs_.SetUp(uid, name, *source, std::move(work));
  if (!place) co_return place.error();
  claim.host_path = *place;
  co_return std::move(claim);
}

Task<MountJobs::Place> NfsDriver::Mount(std::string source, std::vector<std::string> options, std::string target,
                                        JobProgress& progress) {
  const bool mounted = co_await tools_.IsMounted(target);
  if (!mounted) {
    progress.Say(fmt::format("`mount -t nfs {}` has not ended yet", source));
    Task<Status> mount = tools_.Mount("nfs", std::move(options), std::move(source), target);
    const Outcome<Status> outcome = co_await Unless(loop_, progress.AwaitAbandoned(), std::move(mount));
    if (!outcome) co_return Error{"the pod has ended"};
    if (!*outcome) co_return outcome->error();
  }
  co_return HostPathVolume{target, HostPathType::kDirectory};
}

Task<Status> NfsDriver::TearDown(PodUid uid) {
  return jobs_.TearDown(uid, std::bind_front(&NfsDriver::UnmountAll, this, FolderOf(uid)));
}

Task<Status> NfsDriver::UnmountAll(std::string folder) {
  auto list = [folder] { return PathsIn(folder); };
  const Result<std::vector<std::string>> targets = co_await Offload(loop_, std::move(list));
  if (!targets) co_return targets.error();
  Status first_failure;
  for (const std::string& target : *targets) {
    const Status removed = co_await tools_.UnmountAndRemove(target);
    if (first_failure) first_failure = removed;
  }
  co_return first_failure;
}

}  // namespace podloop
