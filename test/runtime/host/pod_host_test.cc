#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "runtime/volumes/mounts.h"
#include "runtime/volumes/planned_paths.h"
#include "test/runtime/host/host_fixture.h"

namespace podloop {
namespace {

namespace fs = std::filesystem;

TEST_CASE_METHOD(HostFixture, "a ConfigMap volume waits for its object, follows it and outlives it") {
  const PodPtr pod = PodWith("volumeMounts: [{name: v, mountPath: /v}, {name: e, mountPath: /v/in/here}]",
                             "volumes: [{name: v, configMap: {name: conf}}, {name: e, emptyDir: {}}, {name: unused, "
                             "secret: {secretName: s}}]");
  const std::string path = PathOf(pod);
  CHECK(Prepare(pod).error() ==
        Error{R"(MountVolume.SetUp failed for volume "v" : configmap "conf" not found (spec.volumes[0]))",
              Code::kNotFound, Reason::kFailedMount});
  references.objects["conf"] = {{"a", "1"}, {"b", "2"}};
  REQUIRE(Prepare(pod));
  const std::string first = fs::read_symlink(path + "/..data");
  CHECK(fs::read_symlink(path + "/a") == "..data/a");

  REQUIRE(Configure(pod));
  const TimePoint before = loop.Now();
  REQUIRE(Prepare(pod));
  CHECK(loop.Now() == before);  // No job ran.
  fs::remove(path + "/b");
  RestartAgent();
  REQUIRE(Prepare(pod));
  CHECK(*ListFolder(path) == Strings{first, "..data", "a", "b", "in"});

  references.objects["conf"] = {{"a", "3"}};
  REQUIRE(Prepare(pod));
  CHECK(*ListFolder(path) == Strings{fs::read_symlink(path + "/..data"), "..data", "a", "in"});
  references.unreachable = GENERATE(true, false);
  references.objects.clear();
  CHECK(Prepare(pod));
  CHECK(Prepare(pod));
  CHECK(Contents(path + "/a") == "3");
  CHECK(events == Strings{"FailedMount"});
}

TEST_CASE_METHOD(HostFixture, "a refresh that was cancelled neither overlaps the next nor hides a change") {
  const PodPtr pod = PodWithVolume("configMap: {name: conf}");
  references.objects["conf"] = {{"a", "1"}};
  REQUIRE(Prepare(pod));
  references.objects["conf"] = {{"a", "2"}};
  loop.blocking_latency = 10s;
  CHECK_FALSE(loop.Await(WithTimeout(loop, 1s, host->Prepare(pod, references))));
  loop.blocking_latency = 1ms;
  references.objects["conf"] = {{"a", "1"}};
  REQUIRE(Prepare(pod));
  loop.RunFor(1min);
  CHECK(Contents(PathOf(pod) + "/a") == "1");
}

TEST_CASE_METHOD(HostFixture, "a Secret lives on tmpfs, is rebuilt after a reboot, and goes with its pod", "[.mount]") {
  RequireMounts();
  const PodPtr pod =
      PodWith("volumeMounts: [{name: v, mountPath: /key, subPath: key}]",
              "volumes: [{name: v, secret: {secretName: s, defaultMode: 0400}}], securityContext: {fsGroup: 7}");
  references.objects["s"] = {{"key", "hush"}};
  REQUIRE(Prepare(pod));
  CHECK(fs::status(PathOf(pod) + "/key").permissions() == fs::perms{0440});
  REQUIRE(Unmount(PathOf(pod)));
  CHECK(ListFolder(PathOf(pod))->empty());

  RestartAgent();
  REQUIRE(Prepare(pod));
  CHECK(IsInMemory(PathOf(pod)));
  CHECK(Contents(Configure(pod)->mounts.at(0).host_path) == "hush");
  RestartAgent();
  CHECK(loop.Await(host->Release(pod->uid)));
  CHECK(*ListFolder(PodFolder(settings.paths, pod->uid)) == Strings{"containers", "etc-hosts"});
  CHECK(Prepare(pod));
  CHECK(loop.Await(host->Remove(pod->uid)));
  CHECK(Listed().empty());
}

TEST_CASE_METHOD(HostFixture, "a restarted agent leaves alone what containers have done to their volumes", "[.mount]") {
  RequireMounts();
  const std::string source = GENERATE("emptyDir: {}", "emptyDir: {medium: Memory}", "claim");
  Pod pod = *PodWithVolume(source == "claim" ? "emptyDir: {}" : source, "securityContext: {fsGroup: 7}");
  references.bound =
      BoundVolume{{ParentOf(folder.Write("disk/file", "")), HostPathType::kDirectory}, /*honours_fs_group=*/true};
  if (source == "claim") pod.spec.volumes[0].source = ClaimVolume{"claim"};
  const PodPtr shared = std::make_shared<Pod>(pod);
  REQUIRE(Prepare(shared));
  const std::string path = Configure(shared)->mounts.at(0).host_path;
  CHECK((fs::status(path).permissions() & fs::perms{02770}) == fs::perms{02770});
  chmod(path.c_str(), 0700);
  RestartAgent();
  REQUIRE(Prepare(shared));
  CHECK(fs::status(path).permissions() == fs::perms{0700});
  CHECK(loop.Await(host->Remove(pod.uid)));
  CHECK(PathExists(folder / "disk/file"));
}

TEST_CASE_METHOD(HostFixture, "a host path must be of its type") {
  folder.Write("file", "");
  const auto [name, type, holds] = GENERATE(table<std::string, std::string, bool>({
      {"none", "''", true},
      {"new/deep", "DirectoryOrCreate", true},
      {"file", "DirectoryOrCreate", false},
      {"none", "Directory", false},
      {"new", "FileOrCreate", true},
      {"none/new", "FileOrCreate", false},
      {"file", "File", true},
      {".", "File", false},
      {"file", "Socket", false},
      {"null", "CharDevice", true},
      {"null", "BlockDevice", false},
  }));
  INFO(name << " as " << type);
  fs::create_symlink("/dev/null", folder / "null");
  const PodPtr pod = PodWithVolume(fmt::format("hostPath: {{path: {}, type: {}}}", folder / name, type));
  CHECK(static_cast<bool>(loop.Await(CheckHostPaths(loop, pod, {.root_dir = folder / "root"}))) == holds);
  CHECK_FALSE(PathExists(folder / "new"));
  const Status prepared = Prepare(pod);
  REQUIRE(static_cast<bool>(prepared) == holds);
  CHECK(PathExists(folder / "new") == name.starts_with("new"));
  if (!holds) CHECK_THAT(prepared.error().message, Contains(folder / name) && EndsWith("(spec.volumes[0])"));
}

TEST_CASE_METHOD(HostFixture, "a device must be there at each start") {
  const auto pod = std::make_shared<Pod>(*PodWith(""));
  pod->options.devices = {folder / "tty"};
  CHECK(Prepare(pod).error().reason == Reason::kDeviceNotFound);
  fs::create_symlink("/dev/null", folder / "tty");
  REQUIRE(Prepare(pod));
  CHECK(Configure(pod)->devices == std::vector<cri::Device>{{folder / "tty", folder / "tty", "rwm"}});
  fs::remove(folder / "tty");
  CHECK(Configure(pod).error().reason == Reason::kDeviceNotFound);
}

TEST_CASE_METHOD(HostFixture, "an instance's files, from its start to its pod's removal") {
  const PodPtr pod = PodWith("terminationMessagePolicy: FallbackToLogsOnError");
  REQUIRE(Prepare(pod));
  const std::string logs = PodLogFolder(settings.paths, *pod) + "/app";
  REQUIRE(MakeFolders(logs, 0755));
  REQUIRE(WriteFile(logs + "/3.log.20260101-000000.gz", "", 0644));
  const cri::ContainerConfig config = *Configure(pod);
  CHECK(config.attempt == 4);
  CHECK(config.annotations.at("io.kubernetes.container.restartCount") == "4");

  Instance instance{
      .id = ContainerId("id"), .name = "app", .attempt = 4, .termination_file = config.mounts.back().host_path};
  REQUIRE(WriteFile(logs + "/4.log", "2026-01-01T00:00:00Z stderr F last words\n", 0644));
  const auto message = [&] { return loop.Await(host->TerminationMessage(pod, instance)); };
  CHECK(message().empty());
  instance.exit_code = 1;
  CHECK(message() == "last words\n");
  REQUIRE(WriteFile(instance.termination_file, "cut" + std::string(4096, 'x'), 0666));
  CHECK(message() == std::string(4096, 'x'));

  loop.Await(host->LinkLog(pod, instance));
  CHECK(fs::read_symlink(folder / "links/web-node_default_app-id.log") == logs + "/4.log");
  SECTION("the instance goes") {
    loop.Await(host->RemoveInstanceFiles(pod, instance));
    CHECK(*ListFolder(logs) == Strings{"3.log.20260101-000000.gz"});
    CHECK_FALSE(PathExists(instance.termination_file));
  }
  SECTION("the pod goes, with or without its logs, its volumes or the agent having gone before") {
    const std::string before = GENERATE("nothing", "logs", "volumes", "agent");
    if (before == "logs") {
      loop.Await(host->RemoveInstanceFiles(pod, instance));
      loop.Await(host->RemoveInstanceFiles(pod, {.name = "app", .attempt = 3}));
    }
    if (before == "volumes") CHECK(loop.Await(host->Release(pod->uid)));
    if (before == "agent") RestartAgent();
    CHECK(Listed() == std::vector{pod->uid});
    CHECK(loop.Await(host->Remove(pod->uid)));
    CHECK(Listed().empty());
  }
  CHECK(ListFolder(folder / "links")->empty());
}

TEST_CASE_METHOD(HostFixture, "a hung volume does not delay a termination message") {
  const PodPtr pod = PodWithVolume("emptyDir: {}");
  loop.blocking_latency = 1h;
  CHECK_FALSE(loop.Await(WithTimeout(loop, 1s, host->Prepare(pod, references))));
  loop.blocking_latency = 1ms;
  const Instance instance{.name = "app", .termination_file = folder.Write("message", "done")};
  CHECK(loop.Await(WithTimeout(loop, 1s, host->TerminationMessage(pod, instance))) == "done");
  CHECK_FALSE(loop.Await(WithTimeout(loop, 1s, host->Release(pod->uid))));
}

// A child process that only waits.
class Sleeper {
 public:
  Sleeper() : pid_(fork()) {
    if (pid_ == 0) {
      sleep(60);
      _exit(0);
    }
    REQUIRE(pid_ > 0);
  }
  Sleeper(const Sleeper&) = delete;
  Sleeper& operator=(const Sleeper&) = delete;
  ~Sleeper() { EndWith(SIGTERM); }

  std::string pid() const { return std::to_string(pid_); }
  // The signal that it has died of, which is `signal` unless it had been killed before.
  int EndWith(int signal) {
    int status = 0;
    if (pid_ > 0 && kill(pid_, signal) == 0) waitpid(std::exchange(pid_, 0), &status, 0);
    return WTERMSIG(status);
  }

 private:
  pid_t pid_;
};

TEST_CASE_METHOD(HostFixture,
                 "a cluster pod's half-made cgroup gets its limits, and one with containers keeps its own") {
  const bool has_containers = GENERATE(false, true);
  const auto pod = std::make_shared<Pod>(*PodWith("resources: {limits: {memory: 1Mi}}"));
  pod->source = Source::kApi;
  const std::string cgroup = "cgroup/kubepods/burstable/pod" + pod->uid.value;
  folder.Write("cgroup/cgroup.controllers", "cpu memory pids");
  folder.Write(cgroup + "/memory.max", "max");
  if (has_containers) folder.Write(cgroup + "/sandbox/cgroup.procs", "");
  settings.cgroups.per_qos = true;
  RestartAgent();
  REQUIRE(Prepare(pod));
  CHECK(Contents(folder / (cgroup + "/memory.max")) == (has_containers ? "max" : "1048576"));
}

TEST_CASE_METHOD(HostFixture, "a process that a cgroup's list names, but that is elsewhere, is not killed") {
  Sleeper stranger;
  folder.Write("cgroup/cgroup.controllers", "cpu memory pids");
  folder.Write("cgroup/kubepods/podleft/child/cgroup.procs", "0\n" + stranger.pid() + "\n");
  folder.Write("root/pods/left/etc-hosts", "");
  settings.cgroups.per_qos = true;
  RestartAgent();
  CHECK_THAT(loop.Await(host->Remove(PodUid("left"))).error().message, StartsWith("processes still run in"));
  CHECK(PathExists(folder / "root/pods/left"));
  CHECK(stranger.EndWith(SIGUSR1) == SIGUSR1);
}

TEST_CASE_METHOD(HostFixture, "a lost process is killed with its pod, if that is this agent's", "[.mount]") {
  RequireMounts();
  const bool ours = GENERATE(true, false);
  settings.cgroups.per_qos = true;
  settings.cgroups.root = fmt::format("/podloop-test-{}", getpid());
  host.reset();
  cgroups.emplace(settings.cgroups);
  host.emplace(loop, settings, node, runtime, health, *cgroups, recorder);
  // A v1 machine may have the v2 hierarchy too.
  const bool unified = GENERATE(false, true) && PathExists(cgroups->Folder("", "unified"));
  const auto place = [&](const Sleeper& process, const std::string& cgroup) {
    const std::string path = cgroups->Folder(cgroup, unified ? "unified" : "pids");
    fs::create_directories(path);
    REQUIRE(WriteAll(OpenFile(path + "/cgroup.procs", O_WRONLY)->get(), process.pid(), path));
  };
  Sleeper lost, deep, neighbour;
  place(lost, cgroups->OfPod(PodUid("left"), Qos::kBurstable) + "/a");
  place(deep, cgroups->OfPod(PodUid("left"), Qos::kBurstable) + "/b/c");
  place(neighbour, cgroups->OfPod(PodUid("left2"), Qos::kBurstable));
  if (ours) folder.Write("root/pods/left/etc-hosts", "");

  CHECK(static_cast<bool>(loop.Await(host->Remove(PodUid("left")))) == ours);
  CHECK(lost.EndWith(SIGUSR1) == (ours ? SIGKILL : SIGUSR1));
  CHECK(deep.EndWith(SIGUSR1) == (ours ? SIGKILL : SIGUSR1));
  CHECK(neighbour.EndWith(SIGUSR1) == SIGUSR1);

  for (const char* uid : {"left", "left2"}) CHECK(loop.Await(host->Remove(PodUid(uid))));
  for (const std::string& cgroup : {cgroups->OfQos(Qos::kBurstable), cgroups->Kubepods(), settings.cgroups.root}) {
    CHECK(rmdir(cgroups->Folder(cgroup, unified ? "unified" : "pids").c_str()) == 0);
  }
}

TEST_CASE_METHOD(HostFixture, "removal harms nothing that is not the pod's") {
  const PodPtr pod = PodWith("");
  REQUIRE(Prepare(pod));
  for (const char* uid : {"", ".", "..", "../pods"}) CHECK(loop.Await(host->Remove(PodUid(uid))).Is(Code::kInvalid));
  const std::string own = folder.Write("mounted-by-the-pod", "kept");
  loop.Await(host->RemoveInstanceFiles(pod, {.name = "app", .termination_file = own}));
  CHECK(Contents(own) == "kept");
  CHECK(PathExists(PodFolder(settings.paths, pod->uid)));
}

TEST_CASE_METHOD(HostFixture, "removal stops at a mount that is not the pod's", "[.mount]") {
  RequireMounts();
  const std::string precious = folder.Write("precious/file", "kept");
  const std::string point = ParentOf(folder.Write("root/pods/left/volumes/example.test~disk/data/x", ""));
  REQUIRE(mount(ParentOf(precious).c_str(), point.c_str(), nullptr, MS_BIND, nullptr) == 0);
  CHECK_THAT(loop.Await(host->Remove(PodUid("left"))).error().message, StartsWith(point));
  CHECK(Contents(point + "/file") == "kept");
  CHECK(Unmount(point));
}

TEST_CASE_METHOD(HostFixture, "local names are in the hosts file from the start, and change in place") {
  const PodPtr pod = PodWith("");
  host->SetLocalNames(pod->uid, {{"10.88.0.3", {"db"}}});
  REQUIRE(Prepare(pod));
  const std::string path = Configure(pod)->mounts.at(0).host_path;
  CHECK_THAT(Contents(path), Contains("10.88.0.3\tdb\n"));
  fs::create_hard_link(path, folder / "as-mounted");
  RestartAgent();
  host->SetLocalNames(pod->uid, {{"10.88.0.4", {"db"}}});
  host->SetLocalNames(pod->uid, {{"10.88.0.5", {"db"}}});
  loop.RunFor(1s);
  CHECK_THAT(Contents(folder / "as-mounted"),
             Contains("10.88.0.2\tweb-node\n") && Contains("10.88.0.5\tdb\n") && !Contains("10.88.0.3"));

  INFO("a write that fails is tried again");
  fs::rename(path, folder / "aside");
  fs::create_directory(path);
  host->SetLocalNames(pod->uid, {{"10.88.0.6", {"db"}}});
  loop.RunFor(1s);
  fs::remove(path);
  fs::rename(folder / "aside", path);
  loop.RunFor(3s);
  CHECK_THAT(Contents(path), Contains("10.88.0.6\tdb\n"));
}

TEST_CASE_METHOD(HostFixture, "the runtime names the cgroup driver, and the node's cgroups follow its pods") {
  folder.Write("cgroup/cgroup.controllers", "cpu memory pids");
  settings.cgroups = {.driver = CgroupDriver::kSystemd};
  settings.node.reserved = {{"memory", Quantity::Of(100 << 20)}};
  runtime.cgroup_driver = CgroupDriver::kCgroupfs;
  RestartAgent();
  const PodPtr pod = PodWith("resources: {requests: {cpu: 1}}");
  runtime.SetUp(false);
  CHECK(Prepare(pod).error().reason == Reason::kFailedCreatePodContainer);
  runtime.SetUp(true);
  REQUIRE(Prepare(pod));
  REQUIRE(Prepare(PodWith("resources: {requests: {cpu: 2}}")));
  loop.RunFor(1s);
  const cri::SandboxConfig sandbox = *loop.Await(host->SandboxConfig(pod, references, 1));
  CHECK(sandbox.cgroup_parent == "/kubepods/burstable/pod" + pod->uid.value);
  CHECK(sandbox.dns.servers == Strings{"1.1.1.1"});
  CHECK(Contents(folder / "cgroup" + sandbox.cgroup_parent + "/cpu.weight") == "39");
  CHECK(Contents(folder / "cgroup/kubepods/burstable/cpu.weight") == "118");
  CHECK(Contents(folder / "cgroup/kubepods/besteffort/cpu.weight") == "1");
  CHECK(Contents(folder / "cgroup/kubepods/memory.max") == std::to_string(900 << 20));
}

}  // namespace
}  // namespace podloop
