#include "runtime/groups/group_marks.h"
#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

constexpr std::string_view kPlainServer = "containers: [{name: app, image: 'app:1'}]";

class GroupRig : public Rig {
 public:
  GroupRig() { runtime.shares_shims = true; }

  void Add(const std::vector<PodPtr>& pods) {
    wanted.insert(wanted.end(), pods.begin(), pods.end());
    Want(wanted);
    for (const PodPtr& pod : pods) UntilReady(pod);
  }
  std::vector<PodPtr> Servers(size_t count) {
    std::vector<PodPtr> pods;
    while (pods.size() < count) pods.push_back(SpecPod(fmt::format("p{}", ++named_)));
    return pods;
  }
  std::string ShimOf(const PodPtr& pod) const { return runtime.SandboxesOf(pod->uid).back()->shim; }
  std::multiset<size_t> GroupSizes() const {
    std::map<std::string, size_t> members;
    for (const auto& [id, sandbox] : runtime.sandboxes()) {
      if (sandbox.ready) ++members[sandbox.shim];
    }
    std::multiset<size_t> sizes;
    for (const auto& [shim, size] : members) sizes.insert(size);
    return sizes;
  }

 private:
  int named_ = 0;
};

TEST_CASE("a stock runtime is told of no group, not even one that a pod names") {
  GroupRig rig;
  rig.runtime.shares_shims = false;
  rig.Add({SpecPod("a", kPlainServer, "annotations: {io.containerd.runc.v2.group: mine}")});
  CHECK_FALSE(rig.runtime.sandboxes().begin()->second.config.annotations.contains(kShimGroupAnnotation));
}

TEST_CASE("a pod cannot choose its shim") {
  GroupRig rig;
  rig.Add(rig.Servers(1));
  const std::string named =
      fmt::format("annotations: {{io.containerd.runc.v2.group: '{0}', io.kubernetes.cri.sandbox-id: '{0}'}}",
                  rig.ShimOf(rig.wanted[0]));
  rig.Add({SpecPod("elsewhere", kPlainServer, named + ", namespace: bank"),
           SpecPod("job", "restartPolicy: Never, " + std::string(kPlainServer), named)});
  CHECK(rig.GroupSizes() == std::multiset<size_t>{1, 1, 1});
  for (const auto& [id, sandbox] : rig.runtime.sandboxes())
    CHECK_FALSE(sandbox.config.annotations.contains("io.kubernetes.cri.sandbox-id"));
  for (const auto& [id, container] : rig.runtime.containers())
    CHECK(container.shim == rig.runtime.sandboxes().at(container.sandbox).shim);
}

TEST_CASE("groups fill to their bound, also across a restart of the agent") {
  GroupRig rig;
  for (const PodPtr& pod : rig.Servers(kMostPodsInGroup + 10)) rig.Add({pod});
  CHECK(rig.GroupSizes() == std::multiset<size_t>{10, kMostPodsInGroup});
  rig.RestartAgent();
  for (const PodPtr& pod : rig.Servers(kMostPodsInGroup)) rig.Add({pod});
  CHECK(rig.GroupSizes() == std::multiset<size_t>{10, kMostPodsInGroup, kMostPodsInGroup});
  CHECK(rig.stops.empty());

  rig.Crash(rig.wanted[0]);
  rig.Until([&] { return rig.App(rig.wanted[0]).restart_count == 1 && rig.IsReady(rig.wanted[0]); });
  CHECK(rig.runtime.FindAlive(rig.wanted[0]->uid, "app")->shim == rig.ShimOf(rig.wanted[0]));
}

TEST_CASE("a crowd of pods shares its readings of the runtime, and still fills its groups") {
  GroupRig rig;
  rig.runtime.shares_shims = GENERATE(true, false);
  rig.Add(rig.Servers(1));
  const uint64_t readings = rig.runtime.calls(Operation::kRuntimeStatus);
  rig.runtime.fault = [&](const FakeCall& call) {
    return FakeFault{.delay = call.operation == Operation::kRunSandbox ? 300ms + rig.loop.Jitter(100ms) : 0s};
  };
  rig.Add(rig.Servers(109));
  CHECK(rig.runtime.calls(Operation::kRuntimeStatus) - readings <= 10);
  CHECK(rig.GroupSizes().size() == (rig.runtime.shares_shims ? 5 : 110));
  CHECK(*rig.GroupSizes().rbegin() <= kMostPodsInGroup);
}

TEST_CASE("pods that join a shim together ask it once") {
  GroupRig rig;
  rig.Add(rig.Servers(1));
  const std::string witness = rig.runtime.sandboxes().begin()->first.value;
  int questions = 0;
  rig.runtime.fault = [&](const FakeCall& call) {
    const bool asks = call.operation == Operation::kSandboxStatus && call.verbose && call.target == witness;
    questions += asks ? 1 : 0;
    return FakeFault{.delay = asks ? 100ms : 0ms};
  };
  rig.Add(rig.Servers(kMostStartsInShim));
  CHECK(questions == 1);
  CHECK(rig.GroupSizes() == std::multiset<size_t>{kMostStartsInShim + 1});
}

TEST_CASE("a crowd keeps several shims at work, floods none and starts none too many") {
  const Operation slow = GENERATE(Operation::kRunSandbox, Operation::kStartContainer);
  const size_t groups = GENERATE(1, 3);
  constexpr Duration kDelay = 700ms;
  GroupRig rig;
  std::multimap<TimePoint, PodUid> calls;
  Duration first_sandbox_takes = GENERATE(0s, 7s);
  rig.runtime.fault = [&](const FakeCall& call) {
    if (call.operation == Operation::kRunSandbox && groups == 1 && first_sandbox_takes > 0s)
      return FakeFault{.delay = std::exchange(first_sandbox_takes, 0s)};
    if (call.operation == slow) calls.emplace(rig.loop.Now(), call.pod);
    return FakeFault{.delay = call.operation == slow ? kDelay : 0s};
  };
  rig.Add(rig.Servers(groups * kMostPodsInGroup));
  CHECK(rig.GroupSizes().size() == groups);

  size_t longest_queue = 0;
  size_t most_shims = 0;
  for (const auto& [began, pod] : calls) {
    std::map<std::string, size_t> queues;
    for (auto call = calls.upper_bound(began - kDelay); call != calls.upper_bound(began); ++call)
      longest_queue = std::max(longest_queue, ++queues[rig.runtime.SandboxesOf(call->second).back()->shim]);
    most_shims = std::max(most_shims, queues.size());
  }
  CHECK(longest_queue == kMostStartsInShim);
  CHECK(most_shims == groups);
}

struct StartCount {
  size_t now = 0;
  size_t most = 0;
};

Task<> StartFor1s(Loop& loop, StartTurnstiles& starts, std::string group, StartCount& count) {
  const Turnstile::Pass pass = co_await starts.EnterForContainer(std::move(group));
  count.most = std::max(count.most, ++count.now);
  co_await Sleep(loop, 1s);
  --count.now;
}

TEST_CASE("containers that have queued behind other pods' do not reach their shim all at once") {
  SimLoop loop;
  StartTurnstiles starts(loop);
  StartCount elsewhere;
  StartCount in_shim;
  TaskGroup tasks;
  for (size_t i = 0; i < 8 * StartTurnstiles::kWidth; ++i) tasks.Spawn(StartFor1s(loop, starts, "", elsewhere));
  for (size_t i = 0; i < kMostPodsInGroup; ++i) tasks.Spawn(StartFor1s(loop, starts, "shared", in_shim));
  loop.RunFor(1min);
  CHECK(tasks.empty());
  CHECK(elsewhere.most == StartTurnstiles::kWidth);
  CHECK(in_shim.most == kMostStartsInShim);
}

TEST_CASE("starts that hang in a shim hold its other pods back for seconds only") {
  const Operation hanging = GENERATE(Operation::kRunSandbox, Operation::kStartContainer);
  GroupRig rig;
  rig.Add(rig.Servers(1));
  size_t hung = 0;
  rig.runtime.fault = [&](const FakeCall& call) {
    return FakeFault{.hang = call.operation == hanging && ++hung <= kMostStartsInShim};
  };
  const std::vector<PodPtr> pods = rig.Servers(kMostStartsInShim + 2);
  rig.wanted.insert(rig.wanted.end(), pods.begin(), pods.end());
  rig.Want(rig.wanted);
  rig.loop.RunFor(6s);
  CHECK(std::ranges::count_if(pods, [&](const PodPtr& pod) { return rig.IsReady(pod); }) == 2);
  CHECK(rig.GroupSizes().size() == 1);
}

TEST_CASE("a pod that has queued for long names no group to a runtime that has stopped sharing") {
  GroupRig rig;
  rig.runtime.fault = [](const FakeCall& call) {
    return FakeFault{.delay = call.operation == Operation::kRunSandbox ? 5s : 0s};
  };
  std::vector<PodPtr> pods;
  pods.reserve(48);
  for (int i = 0; i < 48; ++i) pods.push_back(SpecPod("p", kPlainServer, fmt::format("namespace: n{}", i)));
  rig.Want(pods);
  rig.loop.RunFor(3s);
  rig.runtime.shares_shims = false;
  for (const PodPtr& pod : pods) rig.UntilReady(pod);
  const auto names_group = [](const auto& entry) {
    return entry.second.config.annotations.contains(kShimGroupAnnotation);
  };
  CHECK(std::ranges::count_if(rig.runtime.sandboxes(), names_group) == 2 * StartTurnstiles::kWidth);
}

TEST_CASE("pods that ran before shims were shared stay as they are") {
  GroupRig rig;
  rig.runtime.shares_shims = false;
  rig.Add(rig.Servers(2));
  rig.runtime.shares_shims = true;
  rig.Add(rig.Servers(2));
  CHECK(rig.GroupSizes() == std::multiset<size_t>{1, 1, 2});
  CHECK(rig.starts.size() == 4);
}

TEST_CASE("the pods of a dead shim come back once each, and none runs twice") {
  const bool leaves_running = GENERATE(false, true);
  const bool agent_is_down = GENERATE(false, true);
  GroupRig rig;
  rig.Add(rig.Servers(3));
  rig.loop.RunFor(1s);
  rig.on_change = [&](const FakeChange& change) {
    if (change.container == nullptr) return;
    const auto alive = [](const FakeContainer* each) { return each->process.alive; };
    CHECK(std::ranges::count_if(rig.runtime.ContainersOf(change.container->pod), alive) <= 1);
  };
  const std::string dead = rig.ShimOf(rig.wanted[0]);
  if (agent_is_down) rig.KillAgent();
  rig.runtime.KillShim(dead, leaves_running);
  if (agent_is_down) rig.Start();
  rig.loop.RunFor(2min);
  for (const PodPtr& pod : rig.wanted) {
    CHECK(rig.IsReady(pod));
    CHECK(rig.App(pod).restart_count == 1);
    CHECK(rig.ShimOf(pod) != dead);
  }
  CHECK(rig.GroupSizes() == std::multiset<size_t>{3});
}

TEST_CASE("a pod whose own shim has died does not run beside what is left of it") {
  GroupRig rig;
  rig.runtime.shares_shims = false;
  rig.Add(rig.Servers(1));
  rig.loop.RunFor(1s);
  rig.runtime.KillShim(rig.ShimOf(rig.wanted[0]), /*leave_running=*/true);
  rig.loop.RunFor(2min);
  const auto alive = [](const FakeContainer* each) { return each->process.alive; };
  CHECK(std::ranges::count_if(rig.runtime.ContainersOf(rig.wanted[0]->uid), alive) == 1);
  CHECK(rig.App(rig.wanted[0]).restart_count == 1);
}

TEST_CASE("a new pod avoids a shim that is frozen, or dead and not yet reported") {
  GroupRig rig;
  rig.Add(rig.Servers(2));
  const std::string shim = rig.ShimOf(rig.wanted[0]);
  if (GENERATE(true, false)) {
    rig.runtime.FreezeShim(shim, 1h);
  } else {
    rig.runtime.exit_lag = 20s;
    rig.runtime.KillShim(shim, /*leave_running=*/false);
  }
  rig.Add(rig.Servers(1));
  CHECK(rig.ShimOf(rig.wanted.back()) != shim);
}

TEST_CASE("a first sandbox that hangs or fails does not keep the others from sharing a shim") {
  GroupRig rig;
  rig.runtime.fault = Once(Operation::kRunSandbox,
                           GENERATE(FakeFault{.hang = true}, FakeFault{.delay = 1s, .error = Error{"no address"}}));
  rig.Want(rig.Servers(4));
  rig.loop.RunFor(30s);
  REQUIRE(rig.GroupSizes().size() == 1);
  CHECK(*rig.GroupSizes().begin() >= 3);
}

TEST_CASE("the last pod of a group keeps the shim until one that is joining has") {
  GroupRig rig;
  rig.Add(rig.Servers(1));
  const PodPtr first = rig.wanted[0];
  const std::string shim = rig.ShimOf(first);
  const PodPtr second = rig.Servers(1)[0];
  rig.runtime.fault = Once(Operation::kRunSandbox, {.delay = 3s});
  rig.Want({first, second});
  rig.loop.RunFor(1s);
  rig.Want({second});
  rig.Until([&] { return !rig.runtime.SandboxesOf(second->uid).empty() || rig.GroupSizes().empty(); });
  REQUIRE_FALSE(rig.GroupSizes().empty());
  CHECK(rig.ShimOf(second) == shim);
  rig.Until([&] { return rig.runtime.SandboxesOf(first->uid).empty(); });
}

}  // namespace
}  // namespace podloop
