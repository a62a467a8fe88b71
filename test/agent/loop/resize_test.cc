#include <set>

#include "test/agent/loop/cluster_rig.h"

namespace podloop {
namespace {

constexpr int64_t kMebibyte = 1 << 20;
constexpr std::string_view kRestartsForMemory =
    R"(, "resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}])";

std::string Amounts(int64_t millicores, int64_t mebibytes) {
  return fmt::format(
      R"("resources": {{"requests": {{"cpu": "{0}m", "memory": "{1}Mi"}}, "limits": {{"cpu": "{0}m", "memory": "{1}Mi"}}}})",
      millicores, mebibytes);
}

std::string Sized(int64_t millicores, int64_t mebibytes, std::string_view more = "") {
  return fmt::format(R"("containers": [{{"name": "app", "image": "app:1", {}{}}}])", Amounts(millicores, mebibytes),
                     more);
}

Size Fixed(int64_t millicores, int64_t mebibytes) {
  return {millicores, millicores, mebibytes * kMebibyte, mebibytes * kMebibyte};
}

// The node has 4 CPUs.
struct ResizeRig : ClusterRig {
  PodPtr RunPod(const std::string& name, std::string_view spec) {
    const PodPtr pod = Put(name, spec);
    UntilReady(pod);
    loop.RunFor(1s);
    return pod;
  }
  void Change(const std::string& name, std::string_view spec) {
    Put(name, spec);
    loop.RunFor(5s);
  }
  // Millicores and MiB, as the runtime has them.
  std::pair<int64_t, int64_t> Limits(const PodPtr& pod, std::string_view container = "app") const {
    const FakeContainer* alive = runtime.FindAlive(pod->uid, container);
    REQUIRE(alive != nullptr);
    return {alive->config.resources.cpu_quota, alive->config.resources.memory_limit / kMebibyte};
  }
  // Each resize condition, with its reason.
  Story Marks(const PodPtr& pod) const {
    Story marks;
    for (const PodCondition& condition : StatusOf(pod)->conditions) {
      if (condition.type.starts_with("PodResize")) marks.push_back(condition.type.substr(9) + condition.reason);
    }
    return marks;
  }
  void CheckSettledAt(const PodPtr& pod, int64_t millicores, int64_t mebibytes) {
    CHECK(Limits(pod) == std::pair(millicores, mebibytes));
    CHECK(host.folders.at(pod->uid).cgroup == Fixed(millicores, mebibytes));
    CHECK(SizeOf(*App(pod).resources) == Fixed(millicores, mebibytes));
    CHECK(App(pod).allocated == App(pod).resources->requests);
  }
};

}  // namespace

TEST_CASE_METHOD(ResizeRig, "a pod is resized in place, up and down") {
  const PodPtr pod = RunPod("web", Sized(100, 64));
  for (const auto& [millicores, mebibytes] : {std::pair{300, 128}, {50, 160}, {200, 32}}) {
    events.clear();
    Change("web", Sized(millicores, mebibytes));
    CheckSettledAt(pod, millicores, mebibytes);
    CHECK(Marks(pod).empty());
    CHECK(events.contains("ResizeStarted"));
    CHECK(events.contains("ResizeCompleted"));
  }
  CHECK(story == Story{"start app"});
  CHECK(StatusOf(pod)->observed_generation == 4);
  CHECK(runtime.calls(Operation::kUpdateContainer) == 3);
  CHECK(events.at("ResizeCompleted") ==
        R"(Pod resize completed: {"containers":[{"name":"app","resources":{"limits":{"cpu":"200m","memory":"32Mi"},)"
        R"("requests":{"cpu":"200m","memory":"32Mi"}}}]})");
}

TEST_CASE_METHOD(ResizeRig, "a pod that an older API server made with no generation is resized the first time too") {
  first_generation = 0;
  const PodPtr pod = RunPod("web", Sized(100, 64));
  SECTION("while the agent runs") { Change("web", Sized(300, 128)); }
  SECTION("while it is down") {
    Kill();
    Put("web", Sized(300, 128));
    Revive();
  }
  SECTION("as it dies") {
    runtime.fault = Once(Operation::kUpdateContainer, {.hang = true});
    Change("web", Sized(300, 128));
    Kill();
    Revive();
  }
  loop.RunFor(5s);
  CheckSettledAt(pod, 300, 128);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(ResizeRig, "a pod that keeps its size shows no resize, though the agent restarts") {
  const PodPtr pod = RunPod("web", Sized(100, 64));
  Kill();
  Revive();
  loop.RunFor(5s);
  CheckSettledAt(pod, 100, 64);
  CHECK(Marks(pod).empty());
  CHECK_FALSE(events.contains("ResizeCompleted"));
  CHECK(runtime.calls(Operation::kUpdateContainer) + runtime.calls(Operation::kUpdateSandbox) == 0);
}

TEST_CASE_METHOD(ResizeRig, "a resize of the pod alone is finished by the next agent") {
  const auto spec = [](int whole) {
    return fmt::format(R"("resources": {{"limits": {{"memory": "{}Mi"}}}}, {})", whole, Sized(100, 20));
  };
  const PodPtr pod = RunPod("web", spec(200));
  runtime.fault = Once(Operation::kUpdateSandbox, {.hang = true});
  Change("web", spec(100));
  REQUIRE(host.folders.at(pod->uid).cgroup->memory_limit == 200 * kMebibyte);
  Kill();
  Revive();
  loop.RunFor(5s);
  CHECK(host.folders.at(pod->uid).cgroup->memory_limit == 100 * kMebibyte);
  CHECK(runtime.calls(Operation::kUpdateSandbox) == 2);
  CHECK(Marks(pod).empty());
}

TEST_CASE_METHOD(ResizeRig, "a resize is in progress until the runtime has answered") {
  const PodPtr pod = RunPod("web", Sized(100, 64));
  runtime.fault = Once(Operation::kUpdateContainer, {.delay = 20s});
  Change("web", Sized(300, 128));
  CHECK(Marks(pod) == Story{"InProgress"});
  CHECK(SizeOf(*App(pod).resources) == Fixed(100, 64));
  CHECK(AmountOf(App(pod).allocated, "cpu").MilliValue() == 300);
  CHECK(host.folders.at(pod->uid).cgroup->memory_limit == 128 * kMebibyte);
  loop.RunFor(20s);
  CHECK(Marks(pod).empty());
}

TEST_CASE_METHOD(ResizeRig, "only the resource whose policy says so restarts a container, and with no back-off") {
  const PodPtr pod = RunPod("web", Sized(100, 64, kRestartsForMemory));
  Change("web", Sized(200, 64, kRestartsForMemory));
  CHECK(story == Story{"start app"});
  for (const int restarts : {1, 2, 3}) {
    Change("web", Sized(200, 64 + restarts, kRestartsForMemory));
    CheckSettledAt(pod, 200, 64 + restarts);
    CHECK(App(pod).restart_count == restarts);
    CHECK(Marks(pod).empty());
  }
}

TEST_CASE_METHOD(ResizeRig, "requests alone, sidecars and the pod's own limits are resized too") {
  const auto spec = [](int request, int sidecar, int whole) {
    return fmt::format(R"("resources": {{"limits": {{"memory": "{}Mi"}}}},
        "initContainers": [{{"name": "side", "image": "app:1", "restartPolicy": "Always", {}}}],
        "containers": [{{"name": "app", "image": "app:1", "resources": {{"requests": {{"memory": "{}Mi"}}}}}}])",
                       whole, Amounts(100, sidecar), request);
  };
  const PodPtr pod = RunPod("web", spec(10, 20, 100));
  Change("web", spec(11, 20, 100));
  CHECK(App(pod).resources->requests.at("memory").String() == "11Mi");
  Change("web", spec(11, 30, 200));
  CHECK(Limits(pod, "side").second == 30);
  CHECK(Limits(pod).second == 200);
  CHECK(App(pod).resources->limits.empty());
  CHECK(StatusOf(pod)->resources->limits.at("memory").String() == "200Mi");
  CHECK(host.folders.at(pod->uid).cgroup->memory_limit == 200 * kMebibyte);
  CHECK(stops.empty());
}

TEST_CASE_METHOD(ResizeRig, "a memory limit is not lowered to what is in use") {
  const bool whole_pod = GENERATE(false, true);
  if (!whole_pod)
    runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.memory_bytes = 40 * kMebibyte}; };
  const PodPtr pod = RunPod("web", Sized(100, 64));
  if (whole_pod) host.memory_in_use[pod->uid] = 40 * kMebibyte;
  Change("web", Sized(50, 40));
  CHECK(Marks(pod) == Story{"InProgressError"});
  CHECK(Limits(pod) == std::pair<int64_t, int64_t>(100, 64));
  CHECK(host.folders.at(pod->uid).cgroup == Fixed(100, 64));
  CHECK(events.contains("ResizeError"));

  SECTION("it is taken back") {
    Change("web", Sized(100, 64));
    CheckSettledAt(pod, 100, 64);
  }
  SECTION("the memory is freed") {
    runtime.behaviour = nullptr;
    host.memory_in_use.clear();
    Crash(pod);
    loop.RunFor(15s);
    CheckSettledAt(pod, 50, 40);
  }
  CHECK(Marks(pod).empty());
}

TEST_CASE_METHOD(ResizeRig, "a resize that has no room waits, whole, and one that can have none is infeasible") {
  const PodPtr pod = RunPod("web", Sized(100, 64));
  RunPod("hog", Sized(3500, 64));
  Change("web", Sized(4100, 128));
  CHECK(Marks(pod) == Story{"PendingInfeasible"});
  Change("web", Sized(1000, 128));
  CHECK(Marks(pod) == Story{"PendingDeferred"});
  CHECK(StatusOf(pod)->observed_generation == 3);

  SECTION("as it is") {}
  SECTION("a restarted container has the old size") {
    Crash(pod);
    loop.RunFor(5s);
  }
  SECTION("and so has a restarted agent, with or without its record") {
    Kill();
    if (GENERATE(false, true)) disk->files.clear();
    Revive();
    loop.RunFor(5s);
    CHECK(stops.empty());
  }
  CheckSettledAt(pod, 100, 64);
  CHECK(Marks(pod) == Story{"PendingDeferred"});

  Change("hog", Sized(3000, 64));
  CheckSettledAt(pod, 1000, 128);
  CHECK(Marks(pod).empty());
  const PodPtr late = Put("late", Sized(100, 64));
  UntilPhase(late, Phase::kFailed);
  CHECK(StatusOf(late)->reason == "OutOfcpu");
}

TEST_CASE_METHOD(ResizeRig, "an infeasible resize is never shown as deferred by a restarted agent") {
  const PodPtr pod = RunPod("web", Sized(100, 64));
  Change("web", Sized(4100, 64));
  Kill();
  Revive();
  std::set<Story> shown;
  const Subscription watch = agent->core.status().OnChange([&](const PodUid&) { shown.insert(Marks(pod)); });
  loop.RunFor(5s);
  CHECK(shown == std::set<Story>{Story{"PendingInfeasible"}});
}

TEST_CASE_METHOD(ResizeRig, "room that comes free goes to the higher priority, then to the longest wait") {
  const PodPtr first = RunPod("b", Sized(100, 64));
  const PodPtr second = RunPod("a", Sized(100, 64));
  const PodPtr urgent = RunPod("c", Sized(100, 64) + R"(, "priority": 5)");
  RunPod("hog", Sized(3600, 64));
  Change("b", Sized(1900, 64));
  Change("a", Sized(1900, 64));
  Change("c", Sized(1900, 64) + R"(, "priority": 5)");
  Delete("hog");
  loop.RunFor(5s);
  CHECK(Marks(urgent).empty());
  CHECK(Marks(first).empty());
  CHECK(Marks(second) == Story{"PendingDeferred"});
}

TEST_CASE_METHOD(ResizeRig, "a resize that was asked for while the agent was down is carried out") {
  const PodPtr pod = RunPod("web", Sized(100, 64));
  Kill();
  Put("web", Sized(300, 128));
  Revive();
  loop.RunFor(5s);
  CheckSettledAt(pod, 300, 128);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(ResizeRig, "an update whose answer the agent did not live to hear is not forgotten") {
  const PodPtr pod = RunPod("web", Sized(100, 64));
  runtime.fault = Once(Operation::kUpdateContainer, {.hang = true, .lose_reply = true});
  Change("web", Sized(300, 128));
  REQUIRE(Limits(pod).first == 300);
  Kill();
  Put("web", Sized(100, 64));
  Revive();
  loop.RunFor(5s);
  CheckSettledAt(pod, 100, 64);
}

TEST_CASE("under random resizes, faults and kills the node is never overcommitted, and no container is stopped") {
  const int seed = GENERATE(range(0, 40));
  INFO("seed " << seed);
  std::mt19937 random(seed);
  ResizeRig rig;
  const Story names{"a", "b", "c"};
  for (const std::string& name : names) rig.RunPod(name, Sized(1000, 64));
  rig.runtime.fault = [&](const FakeCall& call) {
    if (call.operation != Operation::kUpdateContainer || random() % 3 != 0) return FakeFault{};
    return FakeFault{.error = Error{"refused"}, .lose_reply = random() % 2 == 0};
  };
  for (int round = 0; round < 30; ++round) {
    if (random() % 4 == 0) rig.Kill();
    rig.Put(names[random() % 3],
            Sized(500 * static_cast<int>(1 + random() % 5), 32 * static_cast<int>(1 + random() % 4)));
    if (!rig.agent) rig.Revive();
    rig.loop.RunFor(std::chrono::milliseconds(random() % 2 == 0 ? random() % 20 : 1000));
    int64_t allocated = 0;
    for (const auto& [name, pod] : rig.pods) {
      const auto view = rig.agent->core.Find(pod->uid);
      if (view) allocated += TotalSize(view->pod->spec).cpu_request;
    }
    REQUIRE(allocated <= 4000);
  }
  rig.runtime.fault = nullptr;
  rig.loop.RunFor(30s);
  for (const auto& [name, pod] : rig.pods) {
    const Size size = TotalSize(rig.agent->core.Find(pod->uid)->pod->spec);
    rig.CheckSettledAt(pod, size.cpu_limit, size.memory_limit / kMebibyte);
    CHECK(rig.Marks(pod) == (size == TotalSize(pod->spec) ? Story() : Story{"PendingDeferred"}));
  }
  CHECK(rig.stops.empty());
}

TEST_CASE_METHOD(ResizeRig, "a liveness probe still counts under a local copy that is behind") {
  const auto spec = [](int tag) {
    return fmt::format(
        R"("containers": [{{"name": "app", "image": "app:{}", "livenessProbe": {{"tcpSocket": {{"port": 80}}}}}}])",
        tag);
  };
  const PodPtr copy = RunPod("web", spec(1));
  Change("web", spec(2));
  const ContainerId hung = runtime.FindAlive(copy->uid, "app")->id;
  Kill();
  prober.passes = [&](const ProbeRequest& request, ProbeKind, bool) { return request.id != hung; };
  StartAgent();
  agent->core.sink().Replace(Source::kApi, {copy}, /*complete=*/false);
  loop.RunFor(10min);
  REQUIRE(IsReady(copy));
  CHECK(runtime.FindAlive(copy->uid, "app")->id != hung);
}

TEST_CASE_METHOD(ResizeRig, "a local copy that is behind changes nothing that runs") {
  const std::string edit = GENERATE("image", "size", "size with a restart");
  INFO(edit);
  const std::string_view policy = edit == "size with a restart" ? kRestartsForMemory : "";
  const PodPtr copy = RunPod("web", Sized(500, 100, policy));
  std::string edited = Sized(500, edit == "image" ? 100 : 200, policy);
  if (edit == "image") edited.replace(edited.find("app:1"), 5, "app:2");
  Change("web", edited);
  const ContainerId running = runtime.FindAlive(copy->uid, "app")->id;
  const auto limits = Limits(copy);
  Kill();
  StartAgent();
  agent->core.sink().Replace(Source::kApi, {copy}, /*complete=*/false);
  loop.RunFor(10min);
  REQUIRE(IsReady(copy));
  CHECK(runtime.FindAlive(copy->uid, "app")->id == running);
  CHECK(Limits(copy) == limits);

  // The server's word counts, also where it is the copy's.
  agent->core.sink().Replace(Source::kApi, {std::make_shared<const Pod>(*copy)}, /*complete=*/true);
  loop.RunFor(1min);
  REQUIRE(IsReady(copy));
  CHECK(runtime.FindAlive(copy->uid, "app")->config.user_image == "app:1");
  CHECK(Limits(copy).second == 100);
}

}  // namespace podloop
