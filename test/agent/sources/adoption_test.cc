#include "agent/sources/adoption.h"

#include <fmt/core.h>

#include "agent/sources/same_workload.h"
#include "base/files.h"
#include "runtime/spec/sandbox_config.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/memory_disk.h"
#include "test/support/pods/pods.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

// test/samples/takeover holds a manifest, and what containerd 1.6 showed after the kubelet 1.34 had started it.

namespace podloop {
namespace {

const PodUid kTheirs("fe36e7afe816527cfb68dabd1d9301af");

PodPtr SamplePod(const std::string& from = "", const std::string& to = "") {
  std::string text = *ReadFile("test/samples/takeover/pod.yaml");
  return PodFromYaml(text.replace(text.rfind(from), from.size(), to));
}

PodInRuntime SampleWorkload() {
  const json::value recorded = *ParseJson(*ReadFile("test/samples/takeover/verbose.json"));
  PodInRuntime workload{.sandbox = {.info = json::serialize(recorded.at("sandbox"))}};
  for (const char* name : {"seed", "app"}) {
    workload.containers.push_back({{.name = name,
                                    .annotations = JsonView(recorded)[name]["config"]["annotations"].Map(),
                                    .info = json::serialize(recorded.at(name))}});
  }
  workload.mountinfo = "1 2 8:1 /pods/x/data/site /var/lib/kubelet/pods/" + kTheirs.value +
                       "/volume-subpaths/data/app/0 rw - ext4 /dev/sda1 rw";
  return workload;
}

std::string DifferenceOf(Pod pod, const PodInRuntime& workload) {
  pod.uid = kTheirs;
  return FindDifference(pod, workload, {.capacity = {{"memory", Quantity::Of(1 << 30)}}}, {}).value_or("");
}

TEST_CASE("only a manifest that asks for what runs is the same workload") {
  const std::vector<std::array<std::string, 3>> rows = {
      {"", "", ""},
      {"/usr/share/", "/usr/share", ""},
      {"    workingDir", "    readinessProbe: {tcpSocket: {port: 80}}\n    workingDir", ""},
      {"  volumes:", "  - {name: late, image: i}\n  volumes:", ""},
      {"busybox:1", "busybox:2", "image"},
      {"[sleep]", "[nap]", "command"},
      {"9999", "1", "command"},
      {"[mkdir, -p,", "[mkdir,", "\"seed\" differs"},
      {"/tmp", "/", "workingDir"},
      {"name: UID", "name: ID", "env"},
      {"    - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}\n", "", "env"},
      {"readOnly: true", "readOnly: false", "mounts"},
      {"/usr/share/", "/etc", "mounts"},
      {"subPath: site", "subPath: ite", "mounts"},
      {"64Mi", "65Mi", "resources"},
      {"250m", "1", "resources"},
      {"runAsUser: 1000", "runAsUser: 0", "securityContext"},
      {"[ALL]", "[NET_RAW]", "securityContext"},
      {"    fsGroup: 2000", "    fsGroup: 2000\n    seccompProfile: {type: RuntimeDefault}", "securityContext"},
      {"hostname: box", "hostname: crate", "host name"},
      {"hostname: box", "hostname: box\n  hostPID: true", "namespaces"},
      {"8080", "8081", "ports"},
      {"value: \"1\"", "value: \"0\"", "sysctls"},
      {"a.test", "b.test", "dnsConfig"},
      {"name: seed", "name: sow", "no container \"seed\""},
      {"  containers:", "  - {name: early, image: i}\n  containers:", "\"early\" has not run"},
  };
  const PodInRuntime workload = SampleWorkload();
  for (const auto& [from, to, says] : rows) {
    INFO(from << " -> " << to);
    const std::string difference = DifferenceOf(*SamplePod(from, to), workload);
    CHECK(difference.empty() == says.empty());
    CHECK_THAT(difference, Contains(says));
  }
  CHECK_THAT(DifferenceOf(*SamplePod(), {.sandbox = {.info = "{}"}}), Contains("does not show"));
}

TEST_CASE("a runtime that shows no configuration is taken over if the manifest is as the kubelet read it") {
  PodInRuntime workload = SampleWorkload();
  workload.sandbox.info = workload.containers[0].status.info = workload.containers[1].status.info = "{}";
  CHECK_THAT(DifferenceOf(*SamplePod(), workload), Contains("may have changed"));
  workload.file_is_as_read = true;
  CHECK(DifferenceOf(*SamplePod(), workload).empty());
  CHECK_THAT(DifferenceOf(*SamplePod("busybox:1", "busybox:2"), workload), Contains("image"));
}

TEST_CASE("default sysctls that the kubelet did not have make no difference") {
  Pod pod = *SamplePod();
  pod.uid = kTheirs;
  const HostFacts host{.defaults = {.sysctls = {{"net.core.somaxconn", "9"}}}};
  CHECK_FALSE(FindDifference(pod, SampleWorkload(), {.capacity = {{"memory", Quantity::Of(1 << 30)}}}, host));
}

TEST_CASE("a cluster's service variables make no difference") {
  PodInRuntime workload = SampleWorkload();
  std::string& info = workload.containers[1].status.info;
  for (const char* name :
       {"DB_SERVICE_HOST", "DB_SERVICE_PORT", "DB_SERVICE_PORT_SQL", "DB_PORT", "DB_PORT_1_TCP_PORT"}) {
    info.insert(info.find("{\"key\""), fmt::format(R"({{"key":"{}","value":"1"}},)", name));
  }
  CHECK(DifferenceOf(*SamplePod(), workload).empty());
}

TEST_CASE("what a device plugin has added makes no difference, and another number of devices does") {
  PodInRuntime workload = SampleWorkload();
  PodInRuntime::Part& app = workload.containers[1];
  app.status.info.insert(app.status.info.find("{\"key\""), R"({"key":"GPUS","value":"a"},)");
  const auto differs_with = [&](int gpus) {
    Pod pod = *SamplePod();
    pod.uid = kTheirs;
    pod.spec.containers[1].resources.limits["vendor.test/gpu"] = Quantity::Of(gpus);
    const NodeFacts node{.capacity = {{"memory", Quantity::Of(1 << 30)}}, .devices = {{"vendor.test/gpu", {}}}};
    return FindDifference(pod, workload, node, {}).has_value();
  };
  app.status.state = InstanceState::kRunning;
  app.granted = {{{"vendor.test/gpu", 1}}, {.env = {{"GPUS", "a"}}}};
  CHECK_FALSE(differs_with(1));
  CHECK(differs_with(0));
  CHECK(differs_with(2));
  // The kubelet keeps no record of a container that has ended.
  app.granted = {};
  CHECK(differs_with(1));
  app.status.state = InstanceState::kExited;
  CHECK_FALSE(differs_with(1));
}

struct Takeover : PodSink {
  Takeover() {
    runtime.AddImage("i");
    runtime.verbose_info = [this](const std::string& id) { return infos[id]; };
  }
  void RunAsTheKubelet(StringMap annotations = {}) {
    annotations.emplace(cri::kSourceAnnotation, "file");
    const StringMap labels{{std::string(cri::kPodUidLabel), kTheirs.value}};
    const cri::SandboxConfig config{
        .metadata = {"web-node", "default", kTheirs}, .labels = labels, .annotations = annotations};
    const PodInRuntime workload = SampleWorkload();
    const SandboxId sandbox = *loop.Await(runtime.RunSandbox(config));
    infos[sandbox.value] = workload.sandbox.info;
    for (const auto& [status, image, granted] : workload.containers) {
      const cri::ContainerConfig made{
          .name = status.name, .image_ref = "i", .labels = labels, .annotations = status.annotations};
      infos[loop.Await(runtime.CreateContainer(sandbox, made, config))->value] = status.info;
    }
  }
  void StartWith(std::vector<PodPtr> wanted, bool all = true) {
    pods.reset();
    adoption.emplace(loop, runtime, checkpoints, node, HostFacts(), *this);
    adoption->Replace(Source::kFile, std::move(wanted), all);
    loop.RunFor(1s);
  }

  void Replace(Source, std::vector<PodPtr> wanted, bool all) override {
    pods = std::move(wanted);
    complete = all;
  }
  void Put(PodPtr pod) override { pods->push_back(std::move(pod)); }
  void Remove(const PodUid& uid) override { named = uid; }
  void Resync(const PodUid& uid) override { named = uid; }

  SimLoop loop;
  FakeRuntime runtime{loop};
  StringMap infos;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  Checkpoints checkpoints{loop, disk};
  NodeFacts node{.capacity = {{"memory", Quantity::Of(1 << 30)}}};
  PodPtr web = SamplePod();
  PodPtr other = SamplePod("name: web", "name: other");
  std::optional<std::vector<PodPtr>> pods;
  bool complete = false;
  PodUid named;
  std::optional<Adoption> adoption;
};

TEST_CASE_METHOD(Takeover, "the kubelet's uid lasts as long as that version of the manifest") {
  RunAsTheKubelet();
  StartWith({web, other});
  REQUIRE(pods.value().size() == 2);
  CHECK(complete);
  const PodPtr adopted = pods->at(0);
  CHECK(adopted->uid == kTheirs);
  CHECK(adopted->annotations.at("kubernetes.io/config.hash") == kTheirs.value);
  CHECK(pods->at(1) == other);
  adoption->Replace(Source::kFile, {web}, true);
  CHECK(pods == std::vector{adopted});
  adoption->Resync(web->uid);
  CHECK(named == kTheirs);

  runtime.Wipe();
  StartWith({}, false);
  adoption->Put(web);
  CHECK(pods.value().at(0)->uid == kTheirs);
  adoption->Remove(web->uid);
  loop.RunFor(1s);
  CHECK(disk->files.empty());
}

TEST_CASE_METHOD(Takeover, "a pod is not adopted if it differs, is podloop's own, or is an edit of an adopted one") {
  PodPtr wanted = SamplePod("  hostname: box", "  hostname: box\n  restartPolicy: Never");
  SECTION("it differs") {
    RunAsTheKubelet();
    wanted = SamplePod("9999", "1");
  }
  SECTION("podloop made it") { RunAsTheKubelet({{std::string(kCreatorAnnotation), "podloop"}}); }
  SECTION("an edit") {
    RunAsTheKubelet();
    StartWith({web});
  }
  StartWith({wanted});
  CHECK(pods == std::vector{wanted});
  CHECK(disk->files.empty());
}

TEST_CASE_METHOD(Takeover, "on CRI-O a pod is adopted if the kubelet read its file after the last change") {
  const bool as_read = GENERATE(true, false);
  runtime.dialect = FakeDialect::kCrio;
  runtime.verbose_info = nullptr;
  const TempFolder folder;
  auto filed = std::make_shared<Pod>(*web);
  filed->origin = folder.Write("web.yaml", "");
  RunAsTheKubelet({{"kubernetes.io/config.seen", as_read ? "2200-01-01T00:00:00Z" : "2000-01-01T00:00:00Z"}});
  StartWith({filed});
  CHECK(pods.value().at(0)->uid == (as_read ? kTheirs : web->uid));
}

TEST_CASE_METHOD(Takeover, "a pod that the kubelet runs with a misspelt field is not held back") {
  auto misspelt = std::make_shared<Pod>(*web);
  misspelt->unsupported = {"spec.securityContex: unknown field"};
  RunAsTheKubelet();
  StartWith({misspelt});
  CHECK(pods.value().at(0)->uid == kTheirs);
  CHECK(pods->at(0)->unsupported.empty());
}

TEST_CASE_METHOD(Takeover, "nothing is guessed while the runtime does not answer") {
  RunAsTheKubelet();
  runtime.SetUp(false);
  StartWith({web, other});
  loop.RunFor(1min);
  CHECK_FALSE(pods);

  runtime.fault = [](const FakeCall& call) {
    return call.pod == kTheirs ? FakeFault{.error = Error{"late", Code::kTimeout}} : FakeFault();
  };
  runtime.SetUp(true);
  loop.RunFor(1min);
  CHECK(pods == std::vector{other});
  CHECK_FALSE(complete);

  runtime.fault = nullptr;
  loop.RunFor(2s);
  CHECK(pods.value().at(0)->uid == kTheirs);
  CHECK(complete);
}

TEST_CASE_METHOD(Takeover, "a manifest that is mended later still finds the kubelet's pod") {
  RunAsTheKubelet();
  StartWith({other}, false);
  CHECK(pods == std::vector{other});
  adoption->Replace(Source::kFile, {web, other}, true);
  loop.RunFor(1s);
  CHECK(pods.value().at(0)->uid == kTheirs);
}

TEST_CASE_METHOD(Takeover, "format 1 of the checkpoint is read") {
  auto pod = std::make_shared<Pod>(*web);
  pod->uid = PodUid("00000000000000000000000000000001");
  const std::string file = "adopted/" + pod->uid.value + ".ckpt";
  disk->files[file] = *ReadFile("test/samples/" + file);
  StartWith({pod});
  CHECK(pods.value().at(0)->uid == kTheirs);
}

}  // namespace
}  // namespace podloop
