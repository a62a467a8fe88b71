#include "api/pod_facts.h"
#include "test/core/rig.h"

namespace podloop {
namespace {

// An instance in a word or two: the container, its state, and for an exit the code.
struct Seen {
  const char* name;
  InstanceState state;
  int exit_code = 0;
  const char* sandbox = "new";
  InstanceHealth health{};
};

std::string Summary(const Plan& plan) {
  std::string text = plan.finish ? " finish" : "";
  for (const StopAction& stop : plan.stops)
    text += fmt::format(" {}:{}", stop.restart ? "replace" : "stop", stop.id.value);
  if (plan.new_sandbox) text += fmt::format(" sandbox#{}", *plan.new_sandbox);
  for (const StartAction& start : plan.starts) {
    const char* verb = start.created.empty() ? "start" : start.reuse ? "resume" : "remake";
    text += fmt::format(" {}:{}#{}", verb, start.container, start.attempt);
  }
  return text.empty() ? "nothing" : text.substr(1);
}

}  // namespace

TEST_CASE("the planner decides from spec, state and probe results") {
  using enum InstanceState;
  struct Row {
    const char* why;
    const char* policy;
    bool sandbox_ready;
    std::vector<Seen> seen;
    const char* want;
  };
  const Seen init_done{"init", kExited}, side_up{"side", kRunning};
  const InstanceHealth booting{.startup = Health::kUnknown}, sick{.liveness = Health::kFailing};
  const Row row = GENERATE_REF(values<Row>({
      {"a dead sandbox is replaced", "Always", false, {}, "sandbox#2"},
      {"the first init container goes first", "Always", true, {}, "start:init#0"},
      {"a running init container is awaited", "Always", true, {{"init", kRunning}}, "nothing"},
      {"a failed init container runs again", "OnFailure", true, {{"init", kExited, 1}}, "start:init#1"},
      {"or fails the pod", "Never", true, {{"init", kExited, 1}}, "finish"},
      {"it runs again in a new sandbox", "Always", true, {{"init", kExited, 0, "old"}}, "start:init#1"},
      {"the sidecar follows", "Always", true, {init_done}, "start:side#0"},
      {"its startup probe is awaited", "Always", true, {init_done, {"side", kRunning, 0, "new", booting}}, "nothing"},
      {"then the app starts", "Always", true, {init_done, side_up}, "start:app#0"},
      {"a collected init container is not run again", "Always", true, {side_up, {"app", kRunning}}, "nothing"},
      {"a sidecar restarts under any policy", "Never", true, {{"side", kExited}, {"app", kRunning}}, "start:side#1"},
      {"Always restarts a clean exit", "Always", true, {side_up, {"app", kExited}}, "start:app#1"},
      {"OnFailure restarts a crash", "OnFailure", true, {side_up, {"app", kExited, 1}}, "start:app#1"},
      {"and not a clean exit", "OnFailure", true, {side_up, {"app", kExited}}, "finish"},
      {"Never restarts neither", "Never", true, {side_up, {"app", kExited, 1}}, "finish"},
      {"liveness replaces", "OnFailure", true, {side_up, {"app", kRunning, 0, "new", sick}}, "replace:app"},
      {"or only stops", "Never", true, {side_up, {"app", kRunning, 0, "new", sick}}, "stop:app"},
      {"an unknown state is stopped first", "Always", true, {side_up, {"app", kUnknown}}, "stop:app"},
      {"a created instance is started, not doubled", "Always", true, {side_up, {"app", kCreated}}, "resume:app#0"},
      {"or removed if its sandbox is gone", "Always", true, {side_up, {"app", kCreated, 0, "old"}}, "remake:app#0"},
      {"a lost sandbox takes its containers along", "Always", false, {{"app", kRunning}}, "replace:app sandbox#2"},
      {"and ends a pod that must not run twice", "Never", false, {init_done}, "finish"},
  }));
  INFO(row.why);
  const PodPtr pod = SpecPod("web", fmt::format(R"(restartPolicy: {}, containers: [{{name: app, image: i}}],
    initContainers: [{{name: init, image: i}}, {{name: side, image: i, restartPolicy: Always}}])",
                                                row.policy));
  ObservedPod observed{
      .sandboxes = {{SandboxId("new"), 1, row.sandbox_ready, false, {"10.0.0.2"}}, {SandboxId("old"), 0}}};
  PodHealth health;
  for (const Seen& seen : row.seen) {
    observed.instances.push_back({.id = ContainerId(seen.name),
                                  .sandbox = SandboxId(seen.sandbox),
                                  .name = seen.name,
                                  .state = seen.state,
                                  .hash = ContainerHash(*pod->FindContainer(seen.name)),
                                  .exit_code = seen.exit_code});
    health[ContainerId(seen.name)] = seen.health;
  }
  CHECK(Summary(PlanPod({*pod, observed, health, {}, {}, TimePoint(1h)})) == row.want);
}

TEST_CASE_METHOD(Rig, "an image changed in place restarts that container in its sandbox") {
  const PodPtr pod = SpecPod("web", "restartPolicy: Never, containers: [{name: app, image: 'app:1'}]");
  Run(pod);
  auto changed = std::make_shared<Pod>(*pod);
  changed->spec.containers[0].image = "app:2";
  changed->spec.containers.push_back(
      {.name = "debug", .role = ContainerRole::kEphemeral, .image = "app:1", .target_container = "app"});
  agent->core.sink().Put(changed);
  loop.RunFor(1min);
  Crash(pod, 1, "debug");
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "stop app", "start app", "start debug"});
  CHECK(runtime.sandboxes().size() == 1);
  CHECK(IsReady(pod));
}

TEST_CASE("the loop dispatches each channel, and drops results for what is gone") {
  struct Spy final : SyncHandler {
    void Note(const char* what, std::span<const PodPtr> pods) {
      for (const PodPtr& pod : pods) calls.push_back(what + pod->name);
    }
    void HandlePodAdditions(std::span<const PodPtr> pods) override { Note("add ", pods); }
    void HandlePodUpdates(std::span<const PodPtr> pods) override { Note("update ", pods); }
    void HandlePodRemoves(std::span<const PodPtr> pods) override { Note("remove ", pods); }
    void HandlePodSyncs(std::span<const PodUid> pods) override { calls.push_back("sync " + pods[0].value); }
    void HandlePodCleanups() override { calls.emplace_back("clean"); }
    bool IsCurrent(const PodUid& /*pod*/, const ContainerId& id) const override { return id.value != "gone"; }
    Story calls;
  } spy;
  SimLoop loop;
  SyncChannels channels(loop);
  PodConfig config(channels.config, {Source::kFile});
  StatusManager status(loop);
  Select select(loop);
  RunSyncLoop(select, channels, config, status, spy);
  const auto served = [&] {
    loop.RunFor(1ms);
    return std::exchange(spy.calls, {});
  };

  const PodPtr a = SpecPod("a"), b = SpecPod("b"), fleeting = SpecPod("fleeting");
  config.Put(fleeting);
  config.Replace(Source::kFile, {a}, true);
  CHECK(served() == Story{"add a-node", "clean"});
  config.Replace(Source::kFile, {b}, true);
  CHECK(served() == Story{"remove a-node", "add b-node"});
  config.Resync(b->uid);
  CHECK(served() == Story{"update b-node"});

  const PodUid uid("p");
  channels.Send(ProbeResult{uid, ContainerId("c"), ProbeKind::kLiveness, Health::kPassing});
  channels.Send(ProbeResult{uid, ContainerId("gone"), ProbeKind::kLiveness, Health::kFailing});
  channels.Send(ProbeResult{uid, ContainerId("gone"), ProbeKind::kReadiness, Health::kPassing});
  CHECK(served().empty());
  channels.Send(ProbeResult{uid, ContainerId("c"), ProbeKind::kLiveness, Health::kFailing});
  CHECK(served() == Story{"sync p"});

  status.SetPodStatus(b, {.containers = {{.name = "app", .state = Running{}, .container_id = "fake://c"}}});
  channels.Send(ProbeResult{b->uid, ContainerId("c"), ProbeKind::kReadiness, Health::kPassing});
  CHECK(served() == Story{"sync " + b->uid.value});
  CHECK(status.Find(b->uid)->status.containers[0].ready);
}

}  // namespace podloop
