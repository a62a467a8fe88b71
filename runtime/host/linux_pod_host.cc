#include "runtime/host/linux_pod_host.h"

#include <functional>
#include <set>

#include "api/pod_facts.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/cgroups/cgroup_control.h"
#include "runtime/cgroups/cgroup_timings.h"
#include "runtime/cgroups/pod_resize.h"
#include "runtime/host/gather_facts.h"
#include "runtime/host/pod_files.h"

namespace podloop {
namespace {

constexpr Duration kLongestCgroupChange = 10s;

Error UnusableUid(const PodUid& uid) { return {"\"" + uid.value + "\" cannot be a pod's uid", Code::kInvalid}; }

}  // namespace

LinuxPodHost::LinuxPodHost(Loop& loop, const Settings& settings, const NodeFacts& node, Runtime& runtime,
                           const RuntimeHealth& health, CgroupTree& cgroups, Recorder& recorder)
    : loop_(loop),
      node_(node),
      cgroups_(cgroups),
      host_(std::make_shared<HostFacts>(GatherHostFacts(settings, cgroups))),
      node_cgroups_(loop, runtime, cgroups, node, *host_),
      drivers_(loop),
      jobs_(loop),
      message_reads_(loop),
      hosts_files_(loop, jobs_, host_),
      take_downs_(loop, jobs_, drivers_, cgroups, host_),
      set_ups_({loop, node, host_, cgroups, node_cgroups_, jobs_, drivers_, take_downs_, volume_metrics_, recorder}),
      configs_({node, host_, health, node_cgroups_, jobs_, set_ups_, hosts_files_, recorder}) {}

Task<Status> LinuxPodHost::Prepare(PodPtr pod, References& references) {
  if (!IsUsableUid(pod->uid)) co_return UnusableUid(pod->uid);
  take_downs_.NoteWanted(pod->uid);
  hosts_files_.Track(pod->uid);
  co_return co_await set_ups_.Run(std::move(pod), references);
}

Task<Result<cri::SandboxConfig>> LinuxPodHost::SandboxConfig(PodPtr pod, References& references, int attempt) {
  return configs_.ForSandbox(std::move(pod), references, attempt);
}

Task<Result<cri::ContainerConfig>> LinuxPodHost::ContainerConfig(PodPtr pod, References& references,
                                                                 InstanceRequest request) {
  return configs_.ForContainer(std::move(pod), references, std::move(request));
}

cri::LinuxResources LinuxPodHost::ResourcesOf(const Pod& pod, const Container& container) const {
  return ContainerResources(pod, container, node_, *host_);
}

Task<Status> LinuxPodHost::WidenCgroup(PodPtr pod) { return ChangeCgroup(std::move(pod), podloop::WidenCgroup); }

Task<Status> LinuxPodHost::FitCgroup(PodPtr pod) { return ChangeCgroup(std::move(pod), podloop::FitCgroup); }

Task<Status> LinuxPodHost::ChangeCgroup(PodPtr pod, CgroupChange change) {
  if (Status learnt = co_await node_cgroups_.LearnDriver(); !learnt) co_return learnt;
  node_cgroups_.CountRequestOf(*pod);
  Task<Status> work = jobs_.Run(pod->uid, [pod, change, tree = cgroups_, limits = PodCgroupLimits(*pod, *host_)] {
    const Qos qos = QosOf(pod->spec);
    const std::string cgroup = tree.OfRunningPod(pod->uid, qos);
    return change(cgroup == tree.OfPod(pod->uid, qos) ? tree : tree.Former().value_or(tree), cgroup, limits);
  });
  // The pod cannot be stopped during a resize, and the job before this one may hang on a dead mount.
  const auto changed = co_await WithTimeout(loop_, kLongestCgroupChange, std::move(work));
  co_return changed.value_or(Error{"the pod's cgroup waits for work on its volumes", Code::kTimeout});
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
  set_ups_.Forget(uid);
  configs_.Forget(uid);
  if (with_files) hosts_files_.Forget(uid);
  node_cgroups_.ForgetRequestOf(uid);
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
  if (IsUsableUid(uid)) hosts_files_.SetLocalNames(uid, std::move(names));
}

}  // namespace podloop
