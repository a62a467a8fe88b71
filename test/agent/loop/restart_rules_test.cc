#include <csignal>

#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

std::string Rule(std::string_view action, std::string_view op, std::string_view codes) {
  return fmt::format(
      "restartPolicy: Never, restartPolicyRules: [{{action: {}, exitCodes: {{operator: {}, values: [{}]}}}}]", action,
      op, codes);
}

}  // namespace

TEST_CASE_METHOD(Rig, "a container's rule outranks its own policy, and that the pod's") {
  struct Row {
    const char* pods_policy;
    std::string container;
    std::vector<int> exits;
    Phase end;
  };
  const Row row = GENERATE(values<Row>({
      {"Never", Rule("Restart", "In", "42"), {42, 42, 7}, Phase::kFailed},
      {"Never", Rule("Restart", "NotIn", "0, 9"), {3, 0}, Phase::kSucceeded},
      {"Always", Rule("Restart", "In", "0"), {0, 1}, Phase::kFailed},
      {"Never", "restartPolicy: OnFailure", {1, 0}, Phase::kSucceeded},
      {"Always", "restartPolicy: OnFailure", {1, 0}, Phase::kSucceeded},
      {"OnFailure", "restartPolicy: Never", {1}, Phase::kFailed},
  }));
  INFO(row.pods_policy << ", " << row.container);
  runtime.behaviour = [&](const FakeContainer& container) {
    return FakeBehaviour{.exit_after = 1s, .exit_code = row.exits.at(container.config.attempt)};
  };
  const PodPtr pod = SpecPod("job", fmt::format("restartPolicy: {}, containers: [{{name: app, image: 'app:1', {}}}]",
                                                row.pods_policy, row.container));
  Want({pod});
  UntilPhase(pod, row.end);
  loop.RunFor(10min);
  CHECK(starts.size() == row.exits.size());
}

TEST_CASE_METHOD(Rig, "an init container that may not restart fails a pod of servers") {
  runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.exit_after = 1s, .exit_code = 1}; };
  const PodPtr pod = SpecPod("web",
                             "initContainers: [{name: init, image: 'app:1', restartPolicy: Never}], containers: "
                             "[{name: app, image: 'app:1'}]");
  Want({pod});
  UntilPhase(pod, Phase::kFailed);
  CHECK(story == Story{"start init"});
}

TEST_CASE_METHOD(Rig, "after a reboot a job's server runs again, and its finished work does not") {
  const PodPtr pod = SpecPod("job",
                             "restartPolicy: Never, containers: [{name: work, image: 'app:1'}, {name: app, image: "
                             "'app:1', restartPolicy: Always}]");
  Run(pod);
  Crash(pod, 0, "work");
  loop.RunFor(5s);
  Reboot();
  Start();
  loop.RunFor(1min);
  CHECK(story == Story{"start work", "start app", "start app"});
}

TEST_CASE_METHOD(Rig, "RestartAllContainers begins the pod again in its sandbox, wherever the agent is killed") {
  runtime.behaviour = [](const FakeContainer& container) {
    return container.config.name == "init" ? FakeBehaviour{.exit_after = 1s} : FakeBehaviour();
  };
  const PodPtr pod = SpecPod("job",
                             "restartPolicy: Never, initContainers: [{name: init, image: 'app:1'}], containers: "
                             "[{name: other, image: 'app:1'}, "
                             "{name: app, image: 'app:1', " +
                                 Rule("RestartAllContainers", "In", "42") + "}]");
  Run(pod);
  story.clear();
  Crash(pod, 42);
  if (const int killed_after = GENERATE(-1, 0, 3, 6, 9, 12, 20, 500); killed_after >= 0) {
    loop.RunFor(std::chrono::milliseconds(killed_after));
    RestartAgent();
  }
  loop.RunFor(1min);
  CHECK(story == Story{"stop other", "start init", "start other", "start app"});
  CHECK(IsReady(pod));
  CHECK(App(pod, "other").restart_count == 1);
  CHECK(runtime.calls(Operation::kRunSandbox) == 1);
  CHECK(StatusOf(pod)->FindCondition(kAllContainersRestarting)->status == "False");
}

TEST_CASE_METHOD(Rig, "RestartAllContainers brings every container back after the loss of the sandbox") {
  const PodPtr pod = SpecPod("job",
                             "restartPolicy: Never, containers: [{name: other, image: 'app:1'}, "
                             "{name: app, image: 'app:1', " +
                                 Rule("RestartAllContainers", "NotIn", "42") + "}]");
  Run(pod);
  runtime.KillSandbox(runtime.SandboxesOf(pod->uid).front()->id);
  loop.RunFor(2min);
  CHECK(IsReady(pod));
  CHECK(App(pod).restart_count == 1);
  CHECK(App(pod, "other").restart_count == 1);
}

TEST_CASE_METHOD(Rig, "a container gets the stop signal that it names, and SIGKILL after its grace period") {
  const PodPtr pod =
      SpecPod("web", "os: {name: linux}, containers: [{name: app, image: 'app:1', lifecycle: {stopSignal: SIGQUIT}}]");
  Run(pod);
  CHECK(App(pod).stop_signal == "SIGQUIT");
  Want({});
  loop.RunFor(29s);
  REQUIRE(runtime.FindAlive(pod->uid, "app") != nullptr);
  CHECK(runtime.FindAlive(pod->uid, "app")->process.signals == std::vector{SIGQUIT});
  CHECK(stops.empty());
  SECTION("it leaves") {
    Crash(pod, 0);
    loop.RunFor(500ms);
  }
  SECTION("it stays") { loop.RunFor(2s); }
  CHECK(runtime.SandboxesOf(pod->uid).empty());
}

}  // namespace podloop
