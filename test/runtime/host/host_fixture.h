#pragma once

#include "runtime/host/linux_pod_host.h"
#include "runtime/spec/pod_paths.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/pods/fixtures.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {

struct TableOfReferences final : References {
  Task<Result<DataPtr>> Data(PodPtr /*pod*/, DataKind /*kind*/, std::string name) override {
    if (unreachable) co_return Error{"unreachable", Code::kUnavailable};
    if (!objects.contains(name)) co_return Error{"absent", Code::kNotFound};
    co_return std::make_shared<const DataObject>(DataObject{.data = objects[name]});
  }
  Task<Result<std::string>> Token(PodPtr /*pod*/, TokenProjection /*token*/) override { co_return "jwt"; }
  Task<Result<BoundVolume>> Claim(PodPtr /*pod*/, ClaimVolume /*claim*/) override { co_return bound; }
  Task<Result<StringMap>> ServiceVariables(PodPtr /*pod*/) override { co_return StringMap(); }

  std::map<std::string, StringMap> objects;
  Result<BoundVolume> bound = BoundVolume();
  bool unreachable = false;
};

struct HostFixture {
  HostFixture() {
    settings.paths = {folder / "root", folder / "logs", folder / "links"};
    settings.pod_defaults.resolv_conf = folder.Write("resolv.conf", "nameserver 1.1.1.1\n");
    settings.cgroups.per_qos = false;
    RestartAgent();
  }

  void RestartAgent() {
    host.reset();
    cgroups.emplace(settings.cgroups, folder / "cgroup");
    host.emplace(loop, settings, node, runtime, health, *cgroups, recorder);
  }
  // Its volume "v" is mounted at /v.
  static PodPtr PodWithVolume(std::string_view source, std::string_view spec = "") {
    return PodWith("volumeMounts: [{name: v, mountPath: /v}]",
                   fmt::format("volumes: [{{name: v, {}}}], {}", source, spec));
  }
  std::string PathOf(const PodPtr& pod) const { return VolumePath(settings.paths, pod->uid, pod->spec.volumes.at(0)); }
  Status Prepare(const PodPtr& pod) { return loop.Await(host->Prepare(pod, references)); }
  Result<cri::ContainerConfig> Configure(const PodPtr& pod) {
    return loop.Await(host->ContainerConfig(pod, references, {.container = "app", .pod_ips = {"10.88.0.2"}}));
  }
  std::vector<PodUid> Listed() { return *loop.Await(host->ListPods()); }

  SimLoop loop;
  TempFolder folder;
  Settings settings;
  NodeFacts node = SmallNode();
  FakeRuntime runtime{loop};
  RuntimeHealth health;
  Recorder recorder;
  Strings events;
  Subscription listening =
      recorder.Subscribe([this](const Pod*, const Event& event) { events.push_back(event.reason); });
  TableOfReferences references;
  std::optional<CgroupTree> cgroups;
  std::optional<LinuxPodHost> host;
};

}  // namespace podloop
