#include "agent/pod/planner.h"

#include "test/agent/pod/scene.h"

namespace podloop {
namespace {

// An instance in a word or two: the container, its state, and for an exit the code.
struct Seen {
  const char* name;
  InstanceState state;
  int exit_code = 0;
  const char* sandbox = "new";
  InstanceNotes notes{.started = true};
  std::optional<StopCause> verdict{};
};

std::string PlanSummary(const PodState& state) {
  if (IsOver(state)) return "finish";
  if (SandboxInUse(state) == nullptr) return "sandbox";
  const Plan plan = PlanPod(state, {}, TimePoint(1h));
  std::string text;
  for (const StopAction& stop : plan.stops) text += " stop:" + stop.id.value;
  for (const StartAction& start : plan.starts) text += fmt::format(" start:{}#{}", start.container, start.attempt);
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
  const InstanceNotes killed{.stop = StopIntent{StopCause::kLiveness}};
  const Row row = GENERATE_REF(values<Row>({
      {"a dead sandbox is replaced", "Always", false, {}, "sandbox"},
      {"the first init container goes first", "Always", true, {}, "start:init#0"},
      {"a running init container is awaited", "Always", true, {{"init", kRunning}}, "nothing"},
      {"a failed init container runs again", "OnFailure", true, {{"init", kExited, 1}}, "start:init#1"},
      {"or fails the pod", "Never", true, {{"init", kExited, 1}}, "finish"},
      {"one that was killed has not passed", "Always", true, {{"init", kExited, 0, "new", killed}}, "start:init#1"},
      {"it runs again in a new sandbox", "Always", true, {{"init", kExited, 0, "old"}}, "start:init#1"},
      {"the sidecar follows", "Always", true, {init_done}, "start:side#0"},
      {"its startup is awaited", "Always", true, {init_done, {"side", kRunning, 0, "new", {}}}, "nothing"},
      {"then the app starts", "Always", true, {init_done, side_up}, "start:app#0"},
      {"a collected init container is not run again", "Always", true, {side_up, {"app", kRunning}}, "nothing"},
      {"a sidecar restarts under any policy", "Never", true, {{"side", kExited}, {"app", kRunning}}, "start:side#1"},
      {"Always restarts a clean exit", "Always", true, {side_up, {"app", kExited}}, "start:app#1"},
      {"OnFailure restarts a crash", "OnFailure", true, {side_up, {"app", kExited, 1}}, "start:app#1"},
      {"and a kill", "OnFailure", true, {side_up, {"app", kExited, 0, "new", killed}}, "start:app#1"},
      {"and not a clean exit", "OnFailure", true, {side_up, {"app", kExited}}, "finish"},
      {"Never restarts no crash", "Never", true, {side_up, {"app", kExited, 1}}, "finish"},
      {"and no kill", "Never", true, {side_up, {"app", kExited, 0, "new", killed}}, "finish"},
      {"a verdict stops", "Never", true, {side_up, {"app", kRunning, 0, "new", {}, StopCause::kLiveness}}, "stop:app"},
      {"an unknown state is stopped first", "Always", true, {side_up, {"app", kUnknown}}, "stop:app"},
      {"a lost sandbox ends a pod that must not run twice", "Never", false, {init_done}, "finish"},
      {"unless none of its work has begun", "Never", false, {{"side", kExited}}, "sandbox"},
  }));
  INFO(row.why);
  Scene scene(row.policy, "initContainers: [{name: init, image: i}, {name: side, image: i, restartPolicy: Always}]");
  scene.Sandbox("old", 0).ready = false;
  scene.Sandbox().ready = row.sandbox_ready;
  for (const Seen& seen : row.seen) {
    Instance& instance = scene.Has(seen.name, seen.state, seen.exit_code);
    instance.sandbox = SandboxId(seen.sandbox);
    instance.notes = seen.notes;
    if (seen.verdict) scene.state.verdicts[instance.id] = *seen.verdict;
  }
  scene.state.seen = scene.runtime;
  CHECK(PlanSummary(scene.state) == row.want);
}

}  // namespace podloop
