#include "test/simnode/fake_host.h"

#include <fmt/core.h>

#include "api/pod_facts.h"

namespace podloop {
namespace {

constexpr Duration kDiskTime = 1ms;

StringMap LabelsOf(const Pod& pod) {
  return {{std::string(cri::kPodNameLabel), pod.name},
          {std::string(cri::kPodNamespaceLabel), pod.ns},
          {std::string(cri::kPodUidLabel), pod.uid.value}};
}

}  // namespace

Task<Status> FakeHost::Prepare(PodPtr pod, References& /*references*/) {
  if (prepare_delay > 0s) co_await Sleep(loop_, prepare_delay);
  if (prepare_error) co_return *prepare_error;
  if (!folders[pod->uid].cgroup) folders[pod->uid].cgroup = TotalSize(pod->spec);
  if (!std::exchange(folders[pod->uid].has_volumes, true)) co_await Sleep(loop_, kDiskTime);
  if (set_up_by_drivers) co_return co_await set_up_by_drivers(pod);
  co_return {};
}

Task<Result<cri::SandboxConfig>> FakeHost::SandboxConfig(PodPtr pod, References& /*references*/, int attempt) {
  cri::SandboxConfig config{
      .metadata = {pod->name, pod->ns, pod->uid, attempt}, .labels = LabelsOf(*pod), .annotations = pod->annotations};
  if (pod->spec.host_network) config.security.namespaces.network = cri::NamespaceMode::kNode;
  co_return config;
}

Task<Result<cri::ContainerConfig>> FakeHost::ContainerConfig(PodPtr pod, References& /*references*/,
                                                             InstanceRequest request) {
  co_await Sleep(loop_, kDiskTime);
  const Container& container = *pod->FindContainer(request.container);
  const std::set<int>& logs = folders[pod->uid].logs[container.name];
  cri::ContainerConfig config{.name = container.name,
                              .attempt = std::max(request.attempt, logs.empty() ? 0 : *logs.rbegin() + 1),
                              .image_ref = request.image.id,
                              .user_image = container.image,
                              .command = container.command,
                              .labels = LabelsOf(*pod),
                              .resources = ResourcesOf(*pod, container)};
  config.labels.emplace(cri::kContainerNameLabel, container.name);
  config.annotations.emplace(cri::kHashAnnotation, fmt::format("{:x}", ContainerHash(container)));
  config.annotations.emplace(cri::kGraceAnnotation, std::to_string(pod->spec.termination_grace.count()));
  co_return config;
}

// In millicores and bytes, so that tests need no arithmetic.
cri::LinuxResources FakeHost::ResourcesOf(const Pod& pod, const Container& container) const {
  const Size size = EffectiveSize(pod.spec, container);
  return {.cpu_quota = size.cpu_limit, .cpu_shares = size.cpu_request, .memory_limit = size.memory_limit};
}

Task<Status> FakeHost::WidenCgroup(PodPtr pod) {
  co_await Sleep(loop_, kDiskTime);
  if (!folders.contains(pod->uid) || !folders.at(pod->uid).cgroup) co_return {};
  Size& cgroup = *folders.at(pod->uid).cgroup;
  const Size wanted = TotalSize(pod->spec);
  for (const auto limit : {&Size::cpu_limit, &Size::memory_limit}) {
    if (cgroup.*limit != 0) cgroup.*limit = std::max(cgroup.*limit, wanted.*limit);
  }
  if (LowersMemoryLimit(cgroup, wanted) && memory_in_use[pod->uid] >= wanted.memory_limit)
    co_return Error{"the pod's memory is in use"};
  co_return {};
}

Task<Status> FakeHost::FitCgroup(PodPtr pod) {
  co_await Sleep(loop_, kDiskTime);
  if (folders.contains(pod->uid) && folders.at(pod->uid).cgroup) folders.at(pod->uid).cgroup = TotalSize(pod->spec);
  co_return {};
}

Task<std::string> FakeHost::TerminationMessage(PodPtr /*pod*/, Instance /*instance*/) {
  co_await Sleep(loop_, kDiskTime);
  co_return termination_message;
}

Task<> FakeHost::RemoveInstanceFiles(PodPtr pod, Instance instance) {
  if (folders.contains(pod->uid)) folders.at(pod->uid).logs[instance.name].erase(instance.attempt);
  co_await Sleep(loop_, kDiskTime);
}

Task<Status> FakeHost::Release(PodUid uid) {
  if (release_error) co_return *release_error;
  if (mounted.contains(uid)) co_return Error{"volumes/data is a mount"};
  if (on_delete) on_delete(uid, false);
  if (folders.contains(uid)) folders.at(uid).has_volumes = false;
  co_await Sleep(loop_, kDiskTime);
  if (tear_down_by_drivers) co_return co_await tear_down_by_drivers(uid);
  co_return {};
}

Task<Status> FakeHost::Remove(PodUid uid) {
  if (mounted.contains(uid)) co_return Error{"volumes/data is a mount"};
  if (tear_down_by_drivers) {
    if (Status torn_down = co_await tear_down_by_drivers(uid); !torn_down) co_return torn_down;
  }
  if (on_delete) on_delete(uid, true);
  folders.erase(uid);
  co_await Sleep(loop_, kDiskTime);
  co_return {};
}

Task<Result<std::vector<PodUid>>> FakeHost::ListPods() {
  std::vector<PodUid> uids;
  uids.reserve(folders.size());
  for (const auto& [uid, folder] : folders) uids.push_back(uid);
  co_await Sleep(loop_, kDiskTime);
  co_return uids;
}

}  // namespace podloop
