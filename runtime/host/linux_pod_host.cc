#include "runtime/host/linux_pod_host.h"

#include <set>

#include "api/fields.h"
#include "api/pod_facts.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/abilities.h"
#include "runtime/cgroups/cgroup_control.h"
#include "runtime/cgroups/cgroup_timings.h"
#include "runtime/cgroups/pod_resize.h"
#include "runtime/host/gather_facts.h"
#include "runtime/host/node_resolver.h"
#include "runtime/host/pod_files.h"
#include "runtime/logs/log_paths.h"
#include "runtime/spec/dns.h"
#include "runtime/spec/sandbox_config.h"
#include "runtime/volumes/env_files.h"
#include "runtime/volumes/host_paths.h"
#include "runtime/volumes/late_sockets.h"
#include "runtime/volumes/planned_paths.h"

namespace podloop {
namespace {

constexpr Duration kLongestCgroupChange = 10s;
constexpr Reason kCgroupFailure = Reason::kFailedCreatePodContainer;
constexpr Reason kSandboxFailure = Reason::kFailedCreatePodSandBox;
constexpr Reason kConfigFailure = Reason::kCreateContainerConfigError;

Error UnusableUid(const PodUid& uid) { return {"\"" + uid.value + "\" cannot be a pod's uid", Code::kInvalid}; }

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
  if (!cgroups.per_qos() || (pod.IsResizable() && cgroups.HasChildren(cgroup))) return {};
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

Task<Status> CheckHostPaths(Loop& loop, PodPtr pod, const PathSettings& paths) {
  return Offload(loop, [pod, paths]() -> Status {
    for (const Volume* volume : MountedVolumes(pod->spec)) {
      const auto* host_path = std::get_if<HostPathVolume>(&volume->source);
      if (host_path == nullptr) continue;
      Status checked = CheckPlannedHostPath(*host_path, *pod);
      if (checked) checked = CheckAwaitedPaths(*volume, *pod, paths);
      if (!checked) return VolumeError(*pod, *volume, checked.error());
    }
    return CheckDevices(*pod);
  });
}

LinuxPodHost::LinuxPodHost(Loop& loop, const Settings& settings, const NodeFacts& node, Runtime& runtime,
                           const RuntimeHealth& health, CgroupTree& cgroups, Recorder& recorder)
    : loop_(loop),
      node_(node),
      health_(health),
      cgroups_(cgroups),
      recorder_(recorder),
      host_(std::make_shared<HostFacts>(GatherHostFacts(settings, cgroups))),
      node_cgroups_(loop, runtime, cgroups, node, *host_),
      drivers_(loop),
      jobs_(loop),
      message_reads_(loop),
      hosts_files_(loop, jobs_, host_),
      take_downs_(loop, jobs_, drivers_, cgroups, host_) {}

Task<Result<VolumeWork>> LinuxPodHost::PlanVolume(PodPtr pod, References& references, const Volume& volume) {
  VolumeWork work{.volume = &volume, .tmpfs_bytes = TmpfsBytes(*pod, volume, node_)};
  if (const auto* claim = std::get_if<ClaimVolume>(&volume.source)) {
    const auto bound = co_await references.Claim(pod, *claim);
    if (!bound) co_return bound.error();
    work.claim = *bound;
    work.claim.read_only |= claim->read_only;
    if (const Status fits = CheckVolumeMode(*pod, volume, work.claim.IsBlock()); !fits) co_return fits.error();
  } else if (const auto* source = std::get_if<FilesVolume>(&volume.source)) {
    const auto resolved = co_await ResolveSources(pod, references, volume.name, *source);
    if (auto files = resolved ? Project(*pod, *source, *resolved, node_) : resolved.error()) {
      work.version = {std::move(*files), VersionFolderName(loop_.WallNow(), loop_.Random()),
                      pod->spec.security.fs_group, NestedMountPoints(*pod, volume.name)};
    } else {
      work.stale = files.error();
    }
  }
  co_return work;
}

Task<Status> LinuxPodHost::Prepare(PodPtr pod, References& references) {
  if (!IsUsableUid(pod->uid)) co_return UnusableUid(pod->uid);
  take_downs_.NoteWanted(pod->uid);
  if (const Status made = co_await node_cgroups_.Ensure(); !made) co_return WithReason(made.error(), kCgroupFailure);

  // A claim that cannot be had does not keep a running pod's token from being renewed.
  Status claims;
  std::vector<VolumeWork> works;
  std::vector<VolumeRequest> requests;
  for (const Volume* volume : MountedVolumes(pod->spec)) {
    auto work = co_await PlanVolume(pod, references, *volume);
    if (work) volume_metrics_.Want(pod->uid, *volume, work->claim);
    if (!work) {
      if (claims) claims = VolumeError(*pod, *volume, work.error());
    } else if (VolumeRequest request{pod, volume, work->claim}; drivers_.Serve(request)) {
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

Task<Status> LinuxPodHost::SetUpThroughDrivers(PodPtr pod, std::vector<VolumeRequest> requests) {
  take_downs_.NoteDrivers(pod->uid);
  const TimePoint began = loop_.Now();
  const std::vector<Result<BoundVolume>> places = co_await drivers_.SetUp(requests);
  Status first_failure;
  std::vector<VolumeWork> works;
  for (size_t i = 0; i < places.size(); ++i) {
    const Volume& volume = *requests[i].volume;
    volume_metrics_.NoteSetUp(pod->uid, volume.name, static_cast<bool>(places[i]), loop_.Now() - began);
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
Task<Status> LinuxPodHost::WriteVolumes(PodPtr pod, std::vector<VolumeWork> planned) {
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

  const TimePoint began = loop_.Now();
  const auto results = co_await jobs_.Run(
      pod->uid, [pod, works, has_folders, cgroups = cgroups_, host = host_]() -> Result<std::vector<Status>> {
        if (auto made = has_folders ? Status() : MakeCgroupAndFolders(*pod, cgroups, *host); !made) return made.error();
        return SetUpVolumes(*pod, *works, host->paths);
      });
  if (!results) co_return results.error();
  pods_[pod->uid].has_folders = true;
  take_downs_.NoteLogFolder(pod->uid, PodLogFolder(host_->paths, *pod));
  CountBurstableRequest(*pod);
  for (size_t i = 0; i < works->size(); ++i) {
    volume_metrics_.NoteSetUp(pod->uid, (*works)[i].volume->name, static_cast<bool>((*results)[i]),
                              loop_.Now() - began);
  }
  co_return NoteVolumes(*pod, *works, *results);
}

void LinuxPodHost::CountBurstableRequest(const Pod& pod) {
  if (QosOf(pod.spec) == Qos::kBurstable) node_cgroups_.SetBurstableRequest(pod.uid, TotalSize(pod.spec).cpu_request);
}

cri::LinuxResources LinuxPodHost::ResourcesOf(const Pod& pod, const Container& container) const {
  return ContainerResources(pod, container, node_, *host_);
}

Task<Status> LinuxPodHost::WidenCgroup(PodPtr pod) { return ChangeCgroup(std::move(pod), podloop::WidenCgroup); }

Task<Status> LinuxPodHost::FitCgroup(PodPtr pod) { return ChangeCgroup(std::move(pod), podloop::FitCgroup); }

Task<Status> LinuxPodHost::ChangeCgroup(PodPtr pod, CgroupChange change) {
  if (Status learnt = co_await node_cgroups_.LearnDriver(); !learnt) co_return learnt;
  CountBurstableRequest(*pod);
  Task<Status> work = jobs_.Run(pod->uid, [pod, change, tree = cgroups_, limits = PodCgroupLimits(*pod, *host_)] {
    const Qos qos = QosOf(pod->spec);
    const std::string cgroup = tree.OfRunningPod(pod->uid, qos);
    return change(cgroup == tree.OfPod(pod->uid, qos) ? tree : tree.Former().value_or(tree), cgroup, limits);
  });
  // The pod cannot be stopped during a resize, and the job before this one may hang on a dead mount.
  const auto changed = co_await WithTimeout(loop_, kLongestCgroupChange, std::move(work));
  co_return changed.value_or(Error{"the pod's cgroup waits for work on its volumes", Code::kTimeout});
}

Status LinuxPodHost::NoteVolumes(const Pod& pod, const std::vector<VolumeWork>& works,
                                 const std::vector<Status>& results) {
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
      recorder_.Send(&pod, {Event::Kind::kWarning, std::string(Name(error.reason)),
                            error.message + "; it keeps the files that it has"});
    }
  }
  return first_failure;
}

Task<Result<cri::SandboxConfig>> LinuxPodHost::SandboxConfig(PodPtr pod, References& references, int attempt) {
  auto config = BuildSandboxConfig(*pod, *host_);
  if (!config) co_return WithReason(config.error(), kSandboxFailure);
  const auto handler = co_await references.RuntimeHandler(pod);
  if (!handler) co_return WithReason(InField(handler.error(), "spec.runtimeClassName"), kSandboxFailure);
  if (const Status able = cri::CheckAbilities(*pod, health_, *handler); !able)
    co_return WithReason(able.error(), kSandboxFailure);
  const auto cgroup = co_await node_cgroups_.ParentFor(pod);
  if (!cgroup) co_return WithReason(cgroup.error(), kSandboxFailure);
  const auto nodes_dns = co_await jobs_.Run(
      pod->uid, [pod, host = host_] { return ReadNodeResolver(pod->spec, {host->defaults.resolv_conf}); });
  if (!nodes_dns) co_return WithReason(nodes_dns.error(), kSandboxFailure);

  PodDns dns = BuildPodDns(*pod, *nodes_dns, host_->defaults, node_);
  if (!std::exchange(pods_[pod->uid].warned_of_dns, true)) {
    // For a static pod this is the usual case, and no cause for a warning.
    if (dns.lacks_cluster_dns && !pod->IsStatic()) {
      recorder_.Send(pod.get(),
                     {Event::Kind::kWarning, "MissingClusterDNS",
                      "clusterDNS is not configured, so the pod uses the node's resolver as with dnsPolicy Default"});
    }
    if (dns.trimmed) {
      recorder_.Send(pod.get(),
                     {Event::Kind::kWarning, "DNSConfigForming",
                      "the DNS configuration was cut to 3 servers and to 32 search domains in 2048 characters"});
    }
  }
  config->dns = std::move(dns.config);
  config->metadata.attempt = attempt;
  config->cgroup_parent = *cgroup;
  config->runtime_handler = *handler;
  co_return config;
}

Task<Result<Resolved>> LinuxPodHost::ResolveForContainer(PodPtr pod, References& references,
                                                         const Container& container) {
  Resolved resolved{.claims = pods_[pod->uid].claims};
  std::vector<DataRef> objects;
  objects.reserve(container.env_from.size());
  for (const EnvFrom& source : container.env_from) objects.push_back(source.object);
  for (const EnvVar& variable : container.env) {
    if (const auto* key = std::get_if<KeyRef>(&variable.value)) objects.push_back(key->object);
  }
  for (const DataRef& object : objects) {
    if (const Status asked = co_await ResolveData(pod, references, object, resolved); !asked) co_return asked.error();
  }
  auto variables = co_await references.ServiceVariables(pod);
  if (!variables) co_return variables.error();
  resolved.service_variables = std::move(*variables);

  if (std::ranges::any_of(container.mounts, [](const auto& mount) {
        return mount.recursive_read_only != RecursiveReadOnly::kDisabled;
      })) {
    const auto name = co_await references.RuntimeHandler(pod);
    if (!name) co_return name.error();
    const cri::RuntimeHandler* handler = cri::FindHandler(health_.status, *name);
    resolved.recursive_read_only = handler != nullptr && handler->recursive_read_only;
  }
  if (ReadsEnvFiles(container)) {
    auto values = co_await jobs_.Run(
        pod->uid, [pod, &container, host = host_] { return ReadEnvFiles(*pod, container, host->paths); });
    if (!values) co_return values.error();
    resolved.file_variables = std::move(*values);
  }
  co_return resolved;
}

Task<Result<cri::ContainerConfig>> LinuxPodHost::ContainerConfig(PodPtr pod, References& references,
                                                                 InstanceRequest request) {
  const Container* container = pod->FindContainer(request.container);
  if (container == nullptr) co_return WithReason({"the pod has no container " + request.container}, kConfigFailure);
  if (pod->spec.security.strict_supplemental_groups && !health_.status.supplemental_groups_policy) {
    co_return WithReason({"the runtime does not offer Strict (spec.securityContext.supplementalGroupsPolicy)"},
                         kConfigFailure);
  }
  const auto resolved = co_await ResolveForContainer(pod, references, *container);
  auto plan = resolved ? PlanContainer(*pod, *container, request, *resolved, node_, *host_) : resolved.error();
  if (!plan) co_return WithReason(plan.error(), kConfigFailure);

  auto files =
      co_await jobs_.Run(pod->uid,
                         [pod, container, host = host_, plan = std::move(*plan), ips = std::move(request.pod_ips),
                          names = hosts_files_.LocalNamesOf(pod->uid)]() mutable -> Result<InstanceFiles> {
                           // A device may have been unplugged since the pod was prepared.
                           if (auto there = CheckDevices(*pod); !there) return there.error();
                           return MakeInstanceFiles(*pod, *container, std::move(plan), ips, names, *host);
                         });
  if (!files) {
    if (files.error().reason == Reason::kFailedMount) DoubtOwnVolumes(*pod);
    co_return WithReason(files.error(), kConfigFailure);
  }
  for (std::string& warning : files->warnings) {
    recorder_.Send(pod.get(), {Event::Kind::kWarning, std::string(Name(Reason::kFailedMount)), std::move(warning),
                               container->name});
  }
  co_return std::move(files->config);
}

// The next Prepare makes again any that somebody has removed.
void LinuxPodHost::DoubtOwnVolumes(const Pod& pod) {
  for (const Volume& volume : pod.spec.volumes) {
    if (std::holds_alternative<EmptyDirVolume>(volume.source) || std::holds_alternative<FilesVolume>(volume.source))
      pods_[pod.uid].volumes.erase(volume.name);
  }
}

Task<> LinuxPodHost::LinkLog(PodPtr pod, Instance instance) {
  const Status linked = co_await jobs_.Run(
      pod->uid, [pod, instance, host = host_] { return LinkInstanceLog(*pod, instance, host->paths); },
      PodJobs::IfAbandoned::kRun);
  if (!linked)
    log::Warn("{}: log shippers will miss container {}: {}", pod->FullName(), instance.name, linked.error().message);
}

Task<std::string> LinuxPodHost::TerminationMessage(PodPtr pod, Instance instance) {
  return message_reads_.Run(pod->uid, [pod, instance, host = host_] {
    return ValidUtf8(ReadTerminationMessage(*pod, instance, host->paths));
  });
}

Task<> LinuxPodHost::RemoveInstanceFiles(PodPtr pod, Instance instance) {
  return jobs_.Run(
      pod->uid, [pod, instance, host = host_] { RemoveFilesOfInstance(*pod, instance, host->paths); },
      PodJobs::IfAbandoned::kRun);
}

Task<Status> LinuxPodHost::Release(PodUid uid) { return TakeDown(std::move(uid), /*with_files=*/false); }

Task<Status> LinuxPodHost::Remove(PodUid uid) { return TakeDown(std::move(uid), /*with_files=*/true); }

Task<Status> LinuxPodHost::TakeDown(PodUid uid, bool with_files) {
  if (!IsUsableUid(uid)) co_return UnusableUid(uid);
  if (Status learnt = co_await node_cgroups_.LearnDriver(); !learnt) co_return learnt;
  if (pods_.erase(uid) > 0 && !with_files) pods_.try_emplace(uid);
  if (with_files) hosts_files_.Forget(uid);
  node_cgroups_.SetBurstableRequest(uid, 0);
  const TimePoint began = loop_.Now();
  const Status done = co_await take_downs_.Run(uid, with_files);
  if (!take_downs_.IsWanted(uid)) volume_metrics_.NoteTearDown(uid, static_cast<bool>(done), loop_.Now() - began);
  co_return done;
}

void LinuxPodHost::WriteMetrics(MetricsWriter& metrics) const {
  volume_metrics_.Write(metrics);
  WriteCgroupTimings(metrics);
}

Task<Result<std::vector<PodUid>>> LinuxPodHost::ListPods() {
  if (const Status learnt = co_await node_cgroups_.LearnDriver(); !learnt) co_return learnt.error();
  co_return co_await jobs_.Run(PodUid(), [cgroups = cgroups_, host = host_]() -> Result<std::vector<PodUid>> {
    const auto with_files = PodsWithFiles(host->paths);
    if (!with_files) return with_files.error();
    std::set<PodUid> pods(with_files->begin(), with_files->end());
    for (PodUid& uid : PodsWithCgroups(cgroups)) pods.insert(std::move(uid));
    std::erase_if(pods, std::not_fn(IsUsableUid));
    return std::vector(pods.begin(), pods.end());
  });
}

void LinuxPodHost::SetLocalNames(const PodUid& uid, std::vector<HostAlias> names) {
  if (!IsUsableUid(uid) || (names.empty() && !pods_.contains(uid))) return;
  pods_.try_emplace(uid);
  hosts_files_.SetLocalNames(uid, std::move(names));
}

void LinuxPodHost::FollowNodesHostsFile(PodPtr pod) {
  if (pod->spec.host_network && pods_.contains(pod->uid)) hosts_files_.Rewrite(std::move(pod));
}

}  // namespace podloop
