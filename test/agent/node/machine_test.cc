#include "agent/node/machine.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <systemd/sd-bus.h>

#include "agent/node/notifier.h"
#include "agent/node/pod_cidr.h"
#include "agent/node/shutdown.h"
#include "agent/node/startup.h"
#include "base/systemd/library.h"
#include "test/fakecri/fake_runtime.h"
#include "test/fakenode/fakes.h"
#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

class Child {
 public:
  explicit Child(std::vector<std::string> words) {
    std::vector<char*> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
    REQUIRE(posix_spawnp(&pid_, argv[0], nullptr, nullptr, argv.data(), environ) == 0);
  }
  Child(const Child&) = delete;
  ~Child() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

 private:
  pid_t pid_ = 0;
};

struct Variable {
  Variable(const char* key, const std::string& value) : name(key) { setenv(name, value.c_str(), 1); }
  ~Variable() { unsetenv(name); }
  const char* name;
};

TEST_CASE("allocatable is the capacity less reservations, hard thresholds and huge pages") {
  const TempFolder root;
  root.Write("proc/meminfo", "MemTotal:        1048576 kB\nSwapTotal: 4 kB\n");
  root.Write("sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "2\n");
  root.Write("etc/os-release", "NAME=x\nPRETTY_NAME=\"Some Linux\"\n");
  Settings settings{
      .paths = {.root_dir = root / "not/made/yet"},
      .node = {.name = "n", .labels = {{"a", "b"}}, .reserved = {{"memory", Quantity::Of(20 << 20)}}},
      .eviction = {.hard = {{"memory.available", {.amount = 100 << 20}}, {"nodefs.available", {.fraction = 0.5}}}}};
  const auto node = ReadNodeFacts(settings, root.path());
  REQUIRE(node);
  CHECK(node->capacity.at("memory").String() == "1Gi");
  CHECK(node->allocatable.at("memory").String() == "900Mi");
  CHECK(node->allocatable.at("hugepages-2Mi").String() == "4Mi");
  CHECK(node->allocatable.at("ephemeral-storage").Value() == node->capacity.at("ephemeral-storage").Value() / 2);
  CHECK(node->labels.at("kubernetes.io/hostname") == "n");
  CHECK(node->labels.at("a") == "b");
  CHECK(ReadMachineInfo(root.path()).os_image == "Some Linux");
  CHECK(ReadMachineInfo(root.path()).swap_bytes == 4096);
  settings.node.reserved["memory"] = Quantity::Of(int64_t{2} << 30);
  CHECK(ReadNodeFacts(settings, root.path()).Is(Code::kInvalid));
}

TEST_CASE("podCIDR reaches the runtime once it is up, unless there is a cluster") {
  const std::string kubeconfig = GENERATE("", "/kubeconfig");
  SimLoop loop;
  FakeRuntime runtime(loop);
  runtime.SetUp(false);
  const PodCidrSetter setter(loop, runtime,
                             {.node = {.pod_cidr = "10.1.0.0/24"}, .cluster = {.kubeconfig = kubeconfig}});
  loop.RunFor(1min);
  runtime.SetUp(true);
  loop.RunFor(1min);
  CHECK(runtime.pod_cidr() == (kubeconfig.empty() ? "10.1.0.0/24" : ""));
}

TEST_CASE("one agent at a time has a root folder") {
  const TempFolder folder;
  const auto claim = [&](std::string_view root) {
    return ClaimNode({.paths = {.root_dir = folder / root},
                      .node = {.fail_swap_on = false, .oom_score_adj = 0, .max_open_files = 1024}});
  };
  {
    const auto first = claim("a");
    REQUIRE(first);
    CHECK_THAT(claim("a").error().message, Contains("another podloop"));
    CHECK(claim("b"));
  }
  CHECK(claim("a"));

  REQUIRE(symlink("/bin/sh", (folder / "kubelet").c_str()) == 0);
  const Child kubelet({folder / "kubelet", "-c", "kill -STOP $$", "--root-dir", folder / "a"});
  UvLoop loop;
  REQUIRE(RunUntil(loop, [&] { return !claim("a"); }));
  CHECK_THAT(claim("a").error().message, Contains("a kubelet is running"));
  CHECK(claim("b"));
}

TEST_CASE("systemd hears of the agent's state, and of the loop at half the watchdog's time") {
  const TempFolder folder;
  const UniqueFd listener(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  (folder / "notify").copy(address.sun_path, sizeof address.sun_path - 1);
  REQUIRE(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  const Variable place("NOTIFY_SOCKET", address.sun_path);
  const Variable watchdog("WATCHDOG_USEC", "10000000");
  SimLoop loop;
  SystemdNotifier notifier(loop);
  notifier.Ready();
  notifier.SetStatus("a\nREADY=0");
  notifier.SetStatus("a\nREADY=0");
  loop.RunFor(9s);
  notifier.Stopping();
  std::string heard;
  for (char buffer[100] = ""; recv(listener.get(), memset(buffer, 0, sizeof buffer), sizeof buffer - 1, 0) > 0;) {
    heard += std::string(buffer) + " ";
  }
  CHECK(heard == R"(READY=1 STATUS=a\nREADY=0 WATCHDOG=1 WATCHDOG=1 STOPPING=1 )");
}

TEST_CASE("at shutdown pods stop by priority, each within its stage's time") {
  SimLoop loop;
  FakePods pods(loop);
  pods.Add(ClusterPod("critical", "", "priorityClassName: system-node-critical"));
  pods.Add(ClusterPod("negative", "", "priority: -1"));
  pods.Add(ClusterPod("quick", "", "terminationGracePeriodSeconds: 3"));
  const TimePoint start = loop.Now();
  loop.Await(StopPodsInStages(loop, pods, {{0, 20s}, {1000, 1h}, {2'000'000'000, 10s}}));
  REQUIRE(pods.stops.size() == 3);
  CHECK(pods.stops[0].grace == 20s);
  CHECK(pods.stops[1].grace == 3s);
  CHECK(pods.stops[2].pod == "critical");
  CHECK(pods.stops[2].at == start + 20s);
  CHECK(loop.Now() == start + 30s);
}

// Plays logind and systemd on a bus.
class FakeLogind {
 public:
  FakeLogind() {
    REQUIRE(LoadLibsystemd());
    REQUIRE(LIBSYSTEMD(sd_bus_open_system)(&bus_) >= 0);
    LIBSYSTEMD(sd_bus_add_fallback)(bus_, nullptr, "/org/freedesktop", Answer, this);
    for (const char* name : {"org.freedesktop.login1", "org.freedesktop.systemd1"}) {
      REQUIRE(LIBSYSTEMD(sd_bus_request_name)(bus_, name, 0) >= 0);
    }
  }
  FakeLogind(const FakeLogind&) = delete;
  ~FakeLogind() { LIBSYSTEMD(sd_bus_close_unref)(bus_); }

  void Announce(bool active) {
    LIBSYSTEMD(sd_bus_emit_signal)(bus_, "/org/freedesktop/login1", "org.freedesktop.login1.Manager",
                                   "PrepareForShutdown", "b", int{active});
  }
  // Answers what has been asked, and says whether the lock is held.
  bool Inhibited() {
    while (LIBSYSTEMD(sd_bus_process)(bus_, nullptr) > 0) continue;
    char byte = 0;
    return lock_ && read(lock_.get(), &byte, 1) < 0;
  }
  bool reloaded = false;

 private:
  static int Answer(sd_bus_message* call, void* data, sd_bus_error*) {
    FakeLogind& self = *static_cast<FakeLogind*>(data);
    const auto reply = LIBSYSTEMD(sd_bus_reply_method_return);
    const std::string_view member = LIBSYSTEMD(sd_bus_message_get_member)(call);
    if (member == "Get") return reply(call, "v", "t", uint64_t{self.reloaded ? 60'000'000U : 5'000'000U});
    if (member == "KillUnit") return self.reloaded = reply(call, "") > 0;
    int ends[2];
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    self.lock_ = UniqueFd(ends[0]);
    return reply(call, "h", UniqueFd(ends[1]).get());
  }

  sd_bus* bus_ = nullptr;
  UniqueFd lock_;
};

TEST_CASE("logind is made to wait until the pods have stopped") {
  const TempFolder folder;
  const std::string policy = folder.Write("bus.conf", "<busconfig><listen>unix:path=" + folder / "bus" + R"(</listen>
    <policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>)");
  std::optional<Child> daemon(std::in_place,
                              std::vector<std::string>{"dbus-daemon", "--nofork", "--config-file", policy});
  const Variable address("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=" + folder / "bus");
  UvLoop loop;
  REQUIRE(RunUntil(loop, [&] { return Logind(loop).Connect().operator bool(); }));
  FakeLogind logind;
  FakePods pods(loop);
  pods.Add(ClusterPod("web", "", "terminationGracePeriodSeconds: 1"));
  NodeFacts node;
  Recorder recorder;
  int changes = 0;
  const GracefulShutdown shutdown(
      loop, {{0, 20s}, {1, 10s}}, node, pods, recorder, [&] { ++changes; }, folder / "d/99.conf");
  REQUIRE(RunUntil(loop, [&] { return logind.Inhibited() && logind.reloaded; }));
  CHECK_THAT(*ReadFile(folder / "d/99.conf"), Contains("[Login]\nInhibitDelayMaxSec=30\n"));
  CHECK(pods.stops.empty());

  logind.Announce(true);
  REQUIRE(RunUntil(loop, [&] { return !logind.Inhibited(); }));
  CHECK(node.shutting_down);
  CHECK(pods.views.at(PodUid("web")).stage == PodStage::kFinished);

  logind.Announce(false);
  REQUIRE(RunUntil(loop, [&] { return logind.Inhibited() && !node.shutting_down; }));
  CHECK(changes == 2);

  Logind second(loop);
  REQUIRE(second.Connect());
  daemon.reset();
  CHECK(Await(loop, second.WaitUntilShuttingDown(true)).Is(Code::kUnavailable));
}

}  // namespace
}  // namespace podloop
