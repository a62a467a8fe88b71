// What podloop relies on in a runtime. It runs against the fake, in process and over gRPC. With
// PODLOOP_CONTRACT_ENDPOINT and PODLOOP_CONTRACT_IMAGE (a busybox) set, it runs against that runtime instead.

#include <cstdlib>

#include "runtime/cri/cri_client.h"
#include "runtime/pleg/pidfd_watcher.h"
#include "test/fakecri/fake_runtime.h"
#include "test/fakecri/server/cri_service.h"
#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

using Command = std::vector<std::string>;
using enum InstanceState;

// The fake is told what each of these does in busybox.
const Command kIdles = {"sh", "-c", "trap 'exit 3' TERM; touch /tmp/up; while :; do sleep 0.1; done"};
const Command kIgnoresTerm = {"sleep", "1000"};
const Command kFails = {"sh", "-c", "exit 7"};
const Command kMissing = {"/no/such/program"};
const Command kWaitsForTrap = {"sh", "-c", "until [ -e /tmp/up ]; do sleep 0.05; done"};
const Command kSpeaks = {"sh", "-c", "printf 'out\\377'; printf err >&2; exit 4"};

enum class Backend { kFake, kFakeOverGrpc, kReal };

const char* RealEndpoint() { return std::getenv("PODLOOP_CONTRACT_ENDPOINT"); }

std::vector<Backend> Backends() {
  return RealEndpoint() != nullptr ? std::vector{Backend::kReal} : std::vector{Backend::kFake, Backend::kFakeOverGrpc};
}

template <class T>
T Must(Result<T> result) {
  if (!result) FAIL(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

template <class T>
Error ErrorOf(const Result<T>& result) {
  REQUIRE_FALSE(static_cast<bool>(result));
  return result.error();
}

class Bench {
 public:
  explicit Bench(Backend backend) : backend_(backend) {
    fake_.AddImage(image);
    fake_.behaviour = [](const FakeContainer& container) {
      const Command& command = container.config.command;
      if (command == kFails) return FakeBehaviour{.exit_after = 10ms, .exit_code = 7};
      if (command == kMissing) return FakeBehaviour{.start_error = "/no/such/program: no such file or directory"};
      return FakeBehaviour{.ignores_sigterm = command == kIgnoresTerm, .stop_exit_code = 3};
    };
    fake_.exec = [](const FakeContainer&, const Command& command) {
      return command == kSpeaks ? FakeExec{{4, "out\xff", "err"}}
                                : FakeExec{.takes = command == kIgnoresTerm ? 1000s : 0s};
    };
    if (backend == Backend::kFakeOverGrpc) {
      server_ = Must(rpc::Server::Listen(loop, folder_ / "cri.sock", CriService(fake_)));
      client_.emplace(loop, RuntimeSettings{.endpoint = "unix://" + folder_ / "cri.sock"});
    } else if (backend == Backend::kReal) {
      REQUIRE(std::getenv("PODLOOP_CONTRACT_IMAGE") != nullptr);
      image = std::getenv("PODLOOP_CONTRACT_IMAGE");
      client_.emplace(loop, RuntimeSettings{.endpoint = RealEndpoint()});
    }
  }

  ~Bench() {
    const auto left = Do(runtime().ListSandboxes(pod));
    if (!left) return;
    for (const cri::SandboxEntry& sandbox : *left) std::ignore = Do(runtime().RemoveSandbox(sandbox.id));
  }

  Runtime& runtime() { return client_ ? static_cast<Runtime&>(*client_) : fake_; }
  ProcessWatcher& watcher() { return backend_ == Backend::kReal ? static_cast<ProcessWatcher&>(pidfds_) : fake_; }
  template <class T>
  T Do(Task<T> task) {
    return Await(loop, std::move(task));
  }

  cri::SandboxConfig SandboxConfig(int attempt = 0) const {
    return {.metadata = {"web", "shop", pod, attempt},
            .hostname = "web",
            .log_directory = folder_.path(),
            .labels = {{std::string(cri::kPodUidLabel), pod.value}},
            .annotations = {{std::string(cri::kSourceAnnotation), "file"}}};
  }
  cri::ContainerConfig ContainerConfig(const Command& command, int attempt = 0) const {
    return {.name = "app",
            .attempt = attempt,
            .image_ref = image,
            .command = command,
            .mounts = {{.container_path = "/data", .host_path = folder_.path(), .read_only = true}},
            .labels = {{std::string(cri::kPodUidLabel), pod.value}},
            .annotations = {{"note", "kept"}},
            .log_path = std::to_string(attempt) + ".log"};
  }
  SandboxId RunSandbox(int attempt = 0) { return Must(Do(runtime().RunSandbox(SandboxConfig(attempt)))); }
  Task<Result<ContainerId>> Create(const SandboxId& sandbox, const Command& command, int attempt = 0) {
    return runtime().CreateContainer(sandbox, ContainerConfig(command, attempt), SandboxConfig());
  }
  ContainerId Run(const SandboxId& sandbox, const Command& command, int attempt = 0) {
    ContainerId id = Must(Do(Create(sandbox, command, attempt)));
    Must(Do(runtime().StartContainer(id)));
    return id;
  }
  cri::ContainerStatus StatusOf(const ContainerId& id) { return Must(Do(runtime().ContainerStatus(id, true))); }
  cri::ContainerStatus AwaitExit(const ContainerId& id) {
    REQUIRE(RunUntil(loop, [&] { return StatusOf(id).state == kExited; }));
    return StatusOf(id);
  }
  // Makes the two calls at once.
  template <class T>
  std::pair<T, T> Race(Task<T> first, Task<T> second) {
    Outcome<T> outcomes[2];
    Condition ended(loop);
    TaskGroup group;
    group.Spawn(StoreOutcome(std::move(first), outcomes[0], ended));
    group.Spawn(StoreOutcome(std::move(second), outcomes[1], ended));
    REQUIRE(RunUntil(loop, [&] { return outcomes[0] && outcomes[1]; }));
    return {*outcomes[0], *outcomes[1]};
  }

  UvLoop loop;
  const PodUid pod{"contract-" + std::to_string(loop.Random())};
  std::string image = "registry.test/busybox:1";

 private:
  Backend backend_;
  TempFolder folder_;
  FakeRuntime fake_{loop};
  PidfdWatcher pidfds_{loop};
  std::unique_ptr<rpc::Server> server_;
  std::optional<CriClient> client_;
};

#define CONTRACT_BENCH()                                    \
  const Backend backend = GENERATE(from_range(Backends())); \
  CAPTURE(backend);                                         \
  Bench bench(backend);                                     \
  Runtime& runtime = bench.runtime()

}  // namespace

TEST_CASE("the runtime describes itself and its images") {
  CONTRACT_BENCH();
  CHECK_FALSE(Must(bench.Do(runtime.Version())).runtime_name.empty());
  const cri::RuntimeStatus status = Must(bench.Do(runtime.RuntimeStatus(true)));
  CHECK((status.runtime_ready && status.network_ready));
  CHECK_THAT(status.info.at("config"), Contains("\"sandboxImage\""));
  const auto driver = bench.Do(runtime.RuntimeConfig());
  CHECK((driver || driver.Is(Code::kUnimplemented)));
  Must(bench.Do(runtime.UpdatePodCidr("10.88.0.0/16")));

  const cri::Image image = Must(bench.Do(runtime.ImageStatus(bench.image)));
  CHECK_THAT(image.tags, VectorContains(bench.image));
  CHECK(image.size_bytes > 0);
  CHECK(Must(bench.Do(runtime.ImageStatus(image.id))).tags == image.tags);
  CHECK(std::ranges::count(Must(bench.Do(runtime.ListImages())), image.id, &cri::Image::id) == 1);
  CHECK(bench.Do(runtime.ImageStatus("registry.test/absent:1")).Is(Code::kNotFound));
  Must(bench.Do(runtime.RemoveImage("registry.test/absent:1")));
  CHECK(Must(bench.Do(runtime.ImageFilesystem())).mountpoint.starts_with('/'));
}

TEST_CASE("what does not exist is not found, except to be stopped or removed") {
  CONTRACT_BENCH();
  const SandboxId sandbox(std::string(64, 'a'));
  const ContainerId container(std::string(64, 'b'));
  CHECK(ErrorOf(bench.Do(runtime.SandboxStatus(sandbox, false))).code == Code::kNotFound);
  CHECK(ErrorOf(bench.Do(bench.Create(sandbox, kIdles))).code == Code::kNotFound);
  CHECK(ErrorOf(bench.Do(runtime.ContainerStatus(container, false))).code == Code::kNotFound);
  CHECK(ErrorOf(bench.Do(runtime.StartContainer(container))).code == Code::kNotFound);
  CHECK(ErrorOf(bench.Do(runtime.ExecSync(container, kSpeaks, 1s))).code == Code::kNotFound);
  CHECK(ErrorOf(bench.Do(runtime.Stats(container))).code == Code::kNotFound);
  // containerd 1.6 says so, and later ones count it as stopped.
  for (const Status& stopped : {bench.Do(runtime.StopSandbox(sandbox)), bench.Do(runtime.StopContainer(container, 1s))})
    CHECK((stopped || stopped.Is(Code::kNotFound)));
  Must(bench.Do(runtime.RemoveContainer(container)));
  Must(bench.Do(runtime.RemoveSandbox(sandbox)));
}

TEST_CASE("a sandbox holds its name until it is removed, and its address until it is stopped") {
  CONTRACT_BENCH();
  const auto [one, other] =
      bench.Race(runtime.RunSandbox(bench.SandboxConfig()), runtime.RunSandbox(bench.SandboxConfig()));
  const SandboxId id = Must(one ? one : other);
  const Error conflict = ErrorOf(one ? other : one);
  CHECK(conflict.code == Code::kAlreadyExists);
  CHECK_THAT(conflict.message, Contains("\"web_shop_" + bench.pod.value + "_0\" is reserved for \"" + id.value + "\""));

  cri::SandboxStatus status = Must(bench.Do(runtime.SandboxStatus(id, true)));
  CHECK((status.ready && !status.host_network && status.ips.size() == 1 && status.pid > 0));
  CHECK(status.labels == bench.SandboxConfig().labels);
  const auto listed = Must(bench.Do(runtime.ListSandboxes(bench.pod)));
  REQUIRE(listed.size() == 1);
  CHECK((listed[0].id == id && listed[0].ready && listed[0].source == "file" && listed[0].metadata.ns == "shop"));
  CHECK(Must(bench.Do(runtime.ListSandboxes(PodUid("another")))).empty());

  Must(bench.Do(runtime.StopSandbox(id)));
  Must(bench.Do(runtime.StopSandbox(id)));
  status = Must(bench.Do(runtime.SandboxStatus(id, true)));
  CHECK((!status.ready && status.ips.empty() && status.pid == 0));
  CHECK(bench.Do(runtime.RunSandbox(bench.SandboxConfig())).Is(Code::kAlreadyExists));
  CHECK(ErrorOf(bench.Do(bench.Create(id, kIdles))).code == Code::kNotFound);
  Must(bench.Do(runtime.RemoveSandbox(id)));

  cri::SandboxConfig on_host = bench.SandboxConfig();
  on_host.hostname.clear();
  on_host.security.namespaces.network = cri::NamespaceMode::kNode;
  status = Must(bench.Do(runtime.SandboxStatus(Must(bench.Do(runtime.RunSandbox(on_host))), false)));
  CHECK((status.host_network && status.ips.empty() && status.pid == 0));
}

TEST_CASE("a container is created, runs once and exits, and holds its name across sandboxes") {
  CONTRACT_BENCH();
  const SandboxId sandbox = bench.RunSandbox();
  const ContainerId id = Must(bench.Do(bench.Create(sandbox, kIdles)));
  Must(bench.Do(runtime.StopContainer(id, 1s)));
  cri::ContainerStatus status = bench.StatusOf(id);
  CHECK((status.state == kCreated && status.started_at == WallTime() && status.pid == 0));
  CHECK_FALSE(ErrorOf(bench.Do(runtime.ExecSync(id, kSpeaks, 1s))).message.empty());

  const auto [one, other] = bench.Race(runtime.StartContainer(id), runtime.StartContainer(id));
  Must(one ? one : other);
  CHECK_THAT(ErrorOf(one ? other : one).message, Contains("failed to set starting state"));
  status = bench.StatusOf(id);
  CHECK((status.state == kRunning && status.started_at != WallTime() && status.finished_at == WallTime()));
  CHECK(status.image == bench.image);
  CHECK(status.annotations.at("note") == "kept");
  CHECK(status.log_path == bench.SandboxConfig().log_directory + "/0.log");
  REQUIRE(status.mounts.size() == 1);
  CHECK((status.mounts[0].container_path == "/data" && status.mounts[0].read_only));
  const auto listed = Must(bench.Do(runtime.ListContainers(bench.pod)));
  REQUIRE(listed.size() == 1);
  CHECK((listed[0].id == id && listed[0].sandbox == sandbox && listed[0].pod == bench.pod && listed[0].name == "app"));
  CHECK(listed[0].image_ref == Must(bench.Do(runtime.ImageStatus(bench.image))).id);
  CHECK(Must(bench.Do(runtime.ListContainers(PodUid("another")))).empty());
  CHECK(Must(bench.Do(runtime.Stats(id))).usage_bytes > 0);
  CHECK(Must(bench.Do(runtime.ListStats(bench.pod))).at(0).pod == bench.pod);
  Must(bench.Do(runtime.ReopenLog(id)));

  bool gone = false;
  const ProcessWatch stranger = bench.watcher().Watch(status.pid, std::string(64, 'c'), [](std::optional<int>) {});
  CHECK_FALSE(std::holds_alternative<Watching>(stranger));
  const ProcessWatch watch = bench.watcher().Watch(status.pid, id.value, [&](std::optional<int>) { gone = true; });
  REQUIRE(std::holds_alternative<Watching>(watch));
  Must(bench.Do(runtime.ExecSync(id, kWaitsForTrap, 0s)));
  CHECK_FALSE(gone);
  Must(bench.Do(runtime.StopContainer(id, 30s)));
  CHECK(RunUntil(bench.loop, [&] { return gone; }));
  status = bench.StatusOf(id);
  CHECK((status.state == kExited && status.exit_code == 3 && status.reason == "Error" && status.pid == 0));
  Must(bench.Do(runtime.StopContainer(id, 30s)));
  CHECK_THAT(ErrorOf(bench.Do(runtime.StartContainer(id))).message, Contains("is in CONTAINER_EXITED state"));
  CHECK_FALSE(static_cast<bool>(bench.Do(runtime.ReopenLog(id))));

  const SandboxId next = bench.RunSandbox(1);
  const Error conflict = ErrorOf(bench.Do(bench.Create(next, kIdles)));
  CHECK(conflict.code == Code::kAlreadyExists);
  CHECK_THAT(conflict.message, Contains("\"app_web_shop_" + bench.pod.value + "_0\" is reserved for \"" + id.value));
  Must(bench.Do(runtime.RemoveContainer(id)));
  Must(bench.Do(bench.Create(next, kIdles)));
}

TEST_CASE("a container that fails, cannot start or has no image says so") {
  CONTRACT_BENCH();
  const SandboxId sandbox = bench.RunSandbox();
  cri::ContainerStatus status = bench.AwaitExit(bench.Run(sandbox, kFails));
  CHECK((status.exit_code == 7 && status.reason == "Error" && status.finished_at != WallTime()));

  const ContainerId id = Must(bench.Do(bench.Create(sandbox, kMissing, 1)));
  CHECK_THAT(ErrorOf(bench.Do(runtime.StartContainer(id))).message, Contains("/no/such/program"));
  status = bench.StatusOf(id);
  CHECK((status.state == kExited && status.exit_code == 128 && status.reason == "StartError" && status.attempt == 1));
  CHECK(status.started_at == WallTime());

  cri::ContainerConfig config = bench.ContainerConfig(kIdles, 2);
  config.image_ref = "registry.test/absent:1";
  CHECK(bench.Do(runtime.CreateContainer(sandbox, config, bench.SandboxConfig())).Is(Code::kNotFound));
  Must(bench.Do(bench.Create(sandbox, kIdles, 2)));
}

TEST_CASE("an exec returns its bytes and its code, or times out") {
  CONTRACT_BENCH();
  const ContainerId id = bench.Run(bench.RunSandbox(), kIgnoresTerm);
  const cri::ExecOutput output = Must(bench.Do(runtime.ExecSync(id, kSpeaks, 30s)));
  CHECK((output.exit_code == 4 && output.out == "out\xff" && output.err == "err"));
  CHECK(ErrorOf(bench.Do(runtime.ExecSync(id, kIgnoresTerm, 1s))).code == Code::kTimeout);
}

TEST_CASE("what runs is killed by the end of its grace, by removal and with its sandbox") {
  CONTRACT_BENCH();
  const SandboxId sandbox = bench.RunSandbox();
  ContainerId id = bench.Run(sandbox, kIgnoresTerm);
  Must(bench.Do(runtime.StopContainer(id, 1s)));
  CHECK(bench.StatusOf(id).exit_code == 137);

  id = bench.Run(sandbox, kIgnoresTerm, 1);
  Must(bench.Do(runtime.RemoveContainer(id)));
  CHECK(bench.Do(runtime.ContainerStatus(id, false)).Is(Code::kNotFound));

  id = bench.Run(sandbox, kIgnoresTerm, 2);
  const ContainerId waiting = Must(bench.Do(bench.Create(sandbox, kIdles, 3)));
  Must(bench.Do(runtime.StopSandbox(sandbox)));
  CHECK(bench.StatusOf(id).exit_code == 137);
  CHECK(bench.StatusOf(waiting).state == kCreated);
  CHECK_THAT(ErrorOf(bench.Do(runtime.StartContainer(waiting))).message, Contains("is not running"));
  CHECK(bench.StatusOf(waiting).reason == "StartError");

  Must(bench.Do(runtime.RemoveSandbox(sandbox)));
  CHECK(Must(bench.Do(runtime.ListContainers(bench.pod))).empty());
}

// containerd shows the config as it decoded it, which checks the field numbers in cri.proto.
TEST_CASE("containerd reads each field of a container's config as it was meant", "[.containerd]") {
  Bench bench(Backend::kReal);
  cri::ContainerConfig config = bench.ContainerConfig(kIdles);
  config.args = {"x"};
  config.working_dir = "/tmp";
  config.env = {{"A", "b"}};
  config.devices = {{"/dev/null", "/dev/null"}};
  config.keep_stdin_open = config.stdin_once = config.tty = true;
  config.resources = {100'000, 50'000, 512, 64 << 20, 128 << 20, 900};
  config.security = {.namespaces = {.pid = cri::NamespaceMode::kPod, .ipc = cri::NamespaceMode::kNode},
                     .run_as_user = 0,
                     .run_as_group = 20,
                     .supplemental_groups = {30, 40},
                     .selinux = SeLinuxOptions{"u", "r", "t", "s0"},
                     .seccomp = SecurityProfile{SecurityProfile::Type::kUnconfined},
                     .apparmor = SecurityProfile{SecurityProfile::Type::kUnconfined},
                     .add_capabilities = {"CHOWN"},
                     .drop_capabilities = {"KILL"},
                     .read_only_root = true,
                     .no_new_privileges = true,
                     .masked_paths = {"/proc/keys"},
                     .read_only_paths = {"/proc/bus"}};
  const auto id = Must(bench.Do(bench.runtime().CreateContainer(bench.RunSandbox(), config, bench.SandboxConfig())));
  const json::value info = Must(ParseJson(bench.StatusOf(id).info));
  const json::value wanted = Must(ParseJson(R"({
    "args": ["x"], "working_dir": "/tmp", "envs": [{"key": "A", "value": "b"}],
    "devices": [{"container_path": "/dev/null", "host_path": "/dev/null", "permissions": "rwm"}],
    "stdin": true, "stdin_once": true, "tty": true,
    "linux": {
      "resources": {"cpu_period": 100000, "cpu_quota": 50000, "cpu_shares": 512, "memory_limit_in_bytes": 67108864,
                    "memory_swap_limit_in_bytes": 134217728, "oom_score_adj": 900},
      "security_context": {
        "capabilities": {"add_capabilities": ["CHOWN"], "drop_capabilities": ["KILL"]},
        "namespace_options": {"ipc": 2}, "selinux_options": {"user": "u", "role": "r", "type": "t", "level": "s0"},
        "run_as_user": {}, "run_as_group": {"value": 20}, "readonly_rootfs": true, "supplemental_groups": [30, 40],
        "no_new_privs": true, "masked_paths": ["/proc/keys"], "readonly_paths": ["/proc/bus"],
        "seccomp": {"profile_type": 1}, "apparmor": {"profile_type": 1}}}})"));
  for (const auto& [key, value] : wanted.get_object()) {
    const json::value& seen = JsonView(info)["config"][key].Value();
    INFO(std::string(key) << " is " << json::serialize(seen));
    CHECK((seen == value));
  }
}

}  // namespace podloop
