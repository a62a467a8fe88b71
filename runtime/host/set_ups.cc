#include "runtime/host/set_ups.h"

#include <algorithm>

#include "api/pod_facts.h"
#include "base/text.h"
#include "runtime/cgroups/cgroup_control.h"
#include "runtime/host/pod_files.h"
#include "runtime/logs/log_paths.h"
#include "runtime/volumes/host_paths.h"
#include "runtime/volumes/late_sockets.h"

namespace podloop {
namespace {

constexpr Reason kCgroupFailure = Reason::kFailedCreatePodContainer;

uint64_t FingerprintOf(const VolumeWork& work) {
  uint64_t sum = work.stale ? Fingerprint(work.stale->message) : 0;
  for (const auto& [path, file] : work.version.files)
    sum = (sum * 31 + Fingerprint(path)) * 31 + Fingerprint(file.bytes);
  return sum;
}

Status CheckVolumeMode(const Pod& pod, const Volume& volume, bool is_block) {
  for (const Container& container : pod.spec.containers) {
    if (is_block && std::ranges::count(container.mounts, volume.name, &VolumeMount::name) > 0)
      return Error{"its volumeMode is Block, so it belongs in volumeDevices and not in volumeMounts", Code::kInvalid};
    if (!is_block && std::ranges::count(container.volume_devices, volume.name, &VolumeDevice::name) > 0)
      return Error{"its volumeMode is Filesystem, so it belongs in volumeMounts and not in volumeDevices",
                   Code::kInvalid};
  }
  return {};
}

Status MakeCgroupAndFolders(const Pod& pod, const CgroupTree& cgroups, const HostFacts& host) {
  if (auto there = CheckDevices(pod); !there) return there;
  if (auto made = MakePodFolders(pod, host.paths); !made)
    return WithReason(made.error(), Reason::kFailedMakePodDataDirectories);
  const std::string cgroup = cgroups.OfPod(pod.uid, QosOf(pod.spec));
  // With containers in it, only a resize may change it: that keeps the order, and minds the memory in use.
  if (!cgroups.per_qos() || (!pod.IsStatic() && cgroups.HasChildren(cgroup))) return {};
  const Status made = EnsureCgroup(cgroups, cgroup, PodCgroupLimits(pod, host));
  return made ? made : WithReason(made.error(), kCgroupFailure);
}

// One volume's failure does not keep the others from being refreshed.
std::vector<Status> SetUpVolumes(const Pod& pod, const std::vector<VolumeWork>& works, const PathSettings& paths) {
  std::vector<Status> results;
  results.reserve(works.size());
  for (const VolumeWork& work : works) results.push_back(SetUpVolume(pod, work, paths));
  return results;
}

}  // namespace

Task<Result<VolumeWork>> SetUps::PlanVolume(PodPtr pod, References& references, const Volume& volume) {
  VolumeWork work{.volume = &volume, .tmpfs_bytes = TmpfsBytes(*pod, volume, parts_.node)};
  if (const auto* claim = std::get_if<ClaimVolume>(&volume.source)) {
    const auto bound = co_await references.Claim(pod, *claim);
    if (!bound) co_return bound.error();
    work.claim = *bound;
    work.claim.read_only |= claim->read_only;
    if (const Status fits = CheckVolumeMode(*pod, volume, work.claim.IsBlock()); !fits) co_return fits.error();
  } else if (const auto* source = std::get_if<FilesVolume>(&volume.source)) {
    const auto resolved = co_await ResolveSources(pod, references, volume.name, *source);
    if (auto files = resolved ? Project(*pod, *source, *resolved, parts_.node) : resolved.error()) {
      work.version = {std::move(*files), VersionFolderName(parts_.loop.WallNow(), parts_.loop.Random()),
                      pod->spec.security.fs_group, NestedMountPoints(*pod, volume.name)};
    } else {
      work.stale = files.error();
    }
  }
  co_return work;
}

Task<Status> SetUps::Run(PodPtr pod, References& references) {
  if (const Status made = co_await parts_.node_cgroups.Ensure(); !made)
    co_return WithReason(made.error(), kCgroupFailure);

  // A claim that cannot be had does not keep a running pod's token from being renewed.
  Status claims;
  std::vector<VolumeWork> works;
  std::vector<VolumeRequest> requests;
  for (const Volume* volume : MountedVolumes(pod->spec)) {
    auto work = co_await PlanVolume(pod, references, *volume);
    if (!work) {
      if (claims) claims = VolumeError(*pod, *volume, work.error());
      continue;
    }
    parts_.volume_metrics.Want(pod->uid, *volume, work->claim);
    if (VolumeRequest request{pod, volume, work->claim}; parts_.drivers.Serve(request)) {
      requests.push_back(std::move(request));
    } else {
      works.push_back(std::move(*work));
    }
  }
  const Status own = co_await WriteVolumes(pod, std::move(works));
  Status driven;
  if (!requests.empty() && pods_[pod->uid].has_folders) driven = co_await SetUpThroughDrivers(pod, std::move(requests));
  if (!claims) co_return claims;
  co_return own ? driven : own;
}

Task<Status> SetUps::SetUpThroughDrivers(PodPtr pod, std::vector<VolumeRequest> requests) {
  parts_.take_downs.NoteDrivers(pod->uid);
  const TimePoint began = parts_.loop.Now();
  const std::vector<Result<BoundVolume>> places = co_await parts_.drivers.SetUp(requests);
  Status first_failure;
  std::vector<VolumeWork> works;
  for (size_t i = 0; i < places.size(); ++i) {
    const Volume& volume = *requests[i].volume;
    parts_.volume_metrics.NoteSetUp(pod->uid, volume.name, static_cast<bool>(places[i]), parts_.loop.Now() - began);
    if (!places[i]) {
      if (first_failure) first_failure = VolumeError(*pod, volume, places[i].error());
    } else if (places[i]->honours_fs_group) {
      works.push_back({.volume = &volume, .claim = *places[i]});
    } else {
      pods_[pod->uid].claims[volume.name] = *places[i];
    }
  }
  const Status owned = co_await WriteVolumes(pod, std::move(works));
  co_return first_failure ? owned : first_failure;
}

// Makes the cgroup and the folders too, and skips each volume that is as planned already.
Task<Status> SetUps::WriteVolumes(PodPtr pod, std::vector<VolumeWork> planned) {
  PodState& state = pods_[pod->uid];
  const auto works = std::make_shared<std::vector<VolumeWork>>();
  for (VolumeWork& work : planned) {
    const std::string& name = work.volume->name;
    if (!work.claim.host_path.path.empty()) state.claims[name] = work.claim;
    if (const auto old = state.volumes.find(name); old != state.volumes.end() && old->second == FingerprintOf(work))
      continue;
    // Forgotten first, because the job runs to its end even if this task does not.
    state.volumes.erase(name);
    works->push_back(std::move(work));
  }
  const bool has_folders = state.has_folders;
  if (has_folders && works->empty()) co_return {};

  const TimePoint began = parts_.loop.Now();
  const auto results = co_await parts_.jobs.Run(
      pod->uid,
      [pod, works, has_folders, cgroups = parts_.cgroups, host = parts_.host]() -> Result<std::vector<Status>> {
        if (auto made = has_folders ? Status() : MakeCgroupAndFolders(*pod, cgroups, *host); !made) return made.error();
        return SetUpVolumes(*pod, *works, host->paths);
      });
  if (!results) co_return results.error();
  pods_[pod->uid].has_folders = true;
  parts_.take_downs.NoteLogFolder(pod->uid, PodLogFolder(parts_.host->paths, *pod));
  parts_.node_cgroups.CountRequestOf(*pod);
  for (size_t i = 0; i < works->size(); ++i) {
    parts_.volume_metrics.NoteSetUp(pod->uid, (*works)[i].volume->name, static_cast<bool>((*results)[i]),
                                    parts_.loop.Now() - began);
  }
  co_return NoteVolumes(*pod, *works, *results);
}

Status SetUps::NoteVolumes(const Pod& pod, const std::vector<VolumeWork>& works, const std::vector<Status>& results) {
  Status first_failure;
  for (size_t i = 0; i < works.size(); ++i) {
    const VolumeWork& work = works[i];
    if (!results[i]) {
      if (first_failure) first_failure = VolumeError(pod, *work.volume, results[i].error());
      continue;
    }
    if (!MayComeLate(*work.volume)) pods_[pod.uid].volumes[work.volume->name] = FingerprintOf(work);
    if (work.stale) {
      const Error error = VolumeError(pod, *work.volume, *work.stale);
      parts_.recorder.Send(&pod, {Event::Kind::kWarning, std::string(Name(error.reason)),
                                  error.message + "; it keeps the files that it has"});
    }
  }
  return first_failure;
}

void SetUps::DoubtOwnVolumes(const Pod& pod) {
  for (const Volume& volume : pod.spec.volumes) {
    if (std::holds_alternative<EmptyDirVolume>(volume.source) || std::holds_alternative<FilesVolume>(volume.source))
      pods_[pod.uid].volumes.erase(volume.name);
  }
}

SetUps::BoundVolumes SetUps::BoundVolumesOf(const PodUid& uid) const {
  const auto pod = pods_.find(uid);
  return pod == pods_.end() ? BoundVolumes() : pod->second.claims;
}

}  // namespace podloop
