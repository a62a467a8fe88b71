#include <fmt/core.h>

#include "status/pod_status_builder.h"
#include "status/status_manager.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

PodPtr ThreeStagePod(std::string_view more = "") {
  return PodFromYaml(fmt::format(R"({{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{{}
    initContainers: [{{name: init, image: i}}, {{name: side, image: i, restartPolicy: Always}}],
    containers: [{{name: app, image: i, resources: {{limits: {{memory: 64Mi}}}}}}]}}}})",
                                 more));
}

Instance Up(const char* name) {
  return {.id = ContainerId(name),
          .name = name,
          .state = InstanceState::kRunning,
          .notes = {.started = true, .ready = true}};
}
Instance Down(const char* name, int code) {
  return {.id = ContainerId(name), .name = name, .state = InstanceState::kExited, .exit_code = code};
}

PodStatus StatusWith(const Pod& pod, std::vector<Instance> instances, std::optional<PodEnd> end = {},
                     std::map<std::string, Waiting> held = {}) {
  const ObservedPod observed{{{SandboxId("s"), 0, !end, false, {"fd00::2", "10.0.0.2", "10.0.0.3"}}},
                             std::move(instances)};
  return BuildPodStatus(
      {.pod = pod, .observed = observed, .runtime_name = "containerd", .held = std::move(held), .end = std::move(end)});
}

std::string Says(const PodStatus& status, std::string_view type) {
  const PodCondition& condition = *status.FindCondition(type);
  return fmt::format("{}|{}|{}", condition.status, condition.reason, condition.message);
}

}  // namespace

TEST_CASE("phase and conditions are spelled as the kubelet spells them") {
  struct Row {
    std::vector<Instance> instances;
    bool ended;
    Phase phase;
    const char* initialized;
    const char* ready;
  };
  const Row row = GENERATE(values<Row>({
      {{},
       false,
       Phase::kPending,
       "False|ContainersNotInitialized|containers with incomplete status: [init side]",
       "False|ContainersNotReady|containers with unready status: [side app]"},
      {{Down("init", 0), Up("side")},
       false,
       Phase::kPending,
       "True||",
       "False|ContainersNotReady|containers with unready status: [app]"},
      {{Down("init", 0), Up("side"), Up("app")}, false, Phase::kRunning, "True||", "True||"},
      {{Down("init", 0), Up("side"), Down("app", 0)},
       false,
       Phase::kRunning,
       "True||",
       "False|ContainersNotReady|containers with unready status: [app]"},
      {{Down("init", 0), Down("side", 143), Down("app", 0)},
       true,
       Phase::kSucceeded,
       "True|PodCompleted|",
       "False|PodCompleted|"},
      {{Down("init", 0), Down("side", 0), Down("app", 1)}, true, Phase::kFailed, "True||", "False|PodFailed|"},
      {{Down("init", 1)},
       true,
       Phase::kFailed,
       "False|ContainersNotInitialized|containers with incomplete status: [init side]",
       "False|PodFailed|"},
  }));
  const PodStatus status =
      StatusWith(*ThreeStagePod(), row.instances, row.ended ? std::optional(PodEnd{row.phase}) : std::nullopt);
  CHECK(status.phase == row.phase);
  CHECK(Says(status, "Initialized") == row.initialized);
  CHECK(Says(status, "Ready") == row.ready);
  CHECK(status.qos == Qos::kBurstable);
  CHECK(DecodePodStatus(json::value(EncodePodStatus(status))) == status);
}

TEST_CASE("only an end makes the phase terminal, and its cause names the status") {
  const PodPtr pod = ThreeStagePod();
  CHECK(StatusWith(*pod, {Down("init", 0), Down("side", 0), Down("app", 0)}).phase == Phase::kRunning);
  const PodStatus refused = StatusWith(*pod, {}, PodEnd{Phase::kFailed, Cause{Reason::kOutOf, "no room", "cpu"}, true});
  CHECK((refused.reason == "OutOfcpu" && refused.message == "Pod was rejected: no room"));
  const PodStatus evicted = StatusWith(*pod, {}, PodEnd{Phase::kFailed, Cause{Reason::kEvicted, "low"}});
  CHECK(Says(evicted, "DisruptionTarget") == "True|TerminationByKubelet|low");
}

TEST_CASE("a waiting reason moves the exit to lastState") {
  const PodStatus status =
      StatusWith(*ThreeStagePod(), {Down("app", 3)}, std::nullopt, {{"app", {"CrashLoopBackOff", "back-off 10s"}}});
  CHECK(
      json::serialize(EncodePodStatus(status).at("containerStatuses").at(0)) ==
      R"({"name":"app","state":{"waiting":{"reason":"CrashLoopBackOff","message":"back-off 10s"}},"lastState":{"terminated":)"
      R"({"exitCode":3,"startedAt":null,"finishedAt":null,"containerID":"containerd://app"}},"ready":false,"restartCount":0,)"
      R"("image":"i","imageID":"","containerID":"containerd://app","started":false,"allocatedResources":{"memory":"64Mi"},)"
      R"("resources":{"limits":{"memory":"64Mi"},"requests":{"memory":"64Mi"}}})");
  CHECK(std::get<Waiting>(status.init_containers[0].state).reason == "PodInitializing");
  CHECK(status.pod_ips == std::vector<std::string>{"10.0.0.2", "fd00::2"});
}

TEST_CASE("a readiness gate holds Ready until its owner opens it") {
  Pod pod = *ThreeStagePod("readinessGates: [{conditionType: example.test/open}],");
  CHECK(Says(StatusWith(pod, {Up("side"), Up("app")}), "Ready") ==
        "False|ReadinessGatesNotReady|corresponding condition of pod readiness gate \"example.test/open\" does not "
        "exist.");
  pod.api_status = std::make_shared<PodStatus>(PodStatus{.conditions = {{"example.test/open", "True"}}});
  CHECK(StatusWith(pod, {Up("side"), Up("app")}).IsReady());
}

TEST_CASE("SetContainerReadiness moves only what changes, and ignores strangers") {
  SimLoop loop;
  StatusManager manager(loop);
  const PodPtr pod = ThreeStagePod();
  const PodStatus running = StatusWith(*pod, {Down("init", 0), Up("side"), Up("app")});
  manager.SetPodStatus(pod, running);
  const WallTime began = loop.WallNow();
  int changes = 0;
  const Subscription watch = manager.OnChange([&](const PodUid&) { ++changes; });
  loop.RunFor(1min);

  manager.SetPodStatus(pod, running);
  manager.SetContainerReadiness(pod->uid, ContainerId("app"), true);
  manager.SetContainerReadiness(pod->uid, ContainerId("init"), false);
  manager.SetContainerReadiness(pod->uid, ContainerId("earlier"), false);
  manager.SetContainerReadiness(PodUid("other"), ContainerId("app"), false);
  CHECK(changes == 0);

  manager.SetContainerReadiness(pod->uid, ContainerId("app"), false);
  const PodStatus& status = manager.Find(pod->uid)->status;
  CHECK(changes == 1);
  CHECK_FALSE(status.IsReady());
  CHECK(status.FindCondition("Ready")->last_transition == began + 1min);
  CHECK(status.FindCondition("Initialized")->last_transition == began);
  CHECK(status.start_time == began);
}

}  // namespace podloop
