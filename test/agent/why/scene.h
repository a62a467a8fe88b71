#pragma once

#include <algorithm>

#include "agent/why/why.h"
#include "base/text.h"
#include "status/pod_status_builder.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop::debug {

using enum Tone;

// A node with the pod "web", which a row bends into the case that it is about.
struct Scene {
  NodeState node{.now = TimePoint(1000s), .wall = WallTime(1'800'000'000s), .runtime = {.problem = ""}};
  Facts facts{.node = node, .name = "web", .for_root = true};
  ObservedPod observed{.sandboxes = {{.id = SandboxId("box"), .ready = true}}};
  std::map<std::string, Waiting> held;
  bool has_status = true;
  PodStatus status;

  PodView& Pod(const std::string& app = "", const std::string& spec = "") {
    const std::string containers = "containers: [{name: app, image: 'app:1', " + app + "}], ";
    facts.view = {
        .pod = PodFromYaml("apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {" + containers + spec + "}"),
        .stage = PodStage::kSyncing};
    return *facts.view;
  }
  Instance& Runs(const std::string& name = "app") {
    const int attempt = static_cast<int>(std::ranges::count(observed.instances, name, &Instance::name));
    return *observed.instances.insert(observed.instances.begin(),
                                      {.id = ContainerId(name + std::to_string(attempt)),
                                       .sandbox = SandboxId("box"),
                                       .name = name,
                                       .attempt = attempt,
                                       .state = InstanceState::kRunning,
                                       .started_at = node.wall - 60s,
                                       .notes = {.post_start_passed = true, .started = true, .ready = true}});
  }
  Instance& Exited(int code, const std::string& reason = "Error", const std::string& name = "app") {
    Instance& instance = Runs(name);
    instance.state = InstanceState::kExited;
    instance.exit_code = code;
    instance.reason = reason;
    instance.finished_at = node.wall - 2s;
    return instance;
  }
  void Killed(StopCause cause, int code, const std::string& name = "app") {
    Exited(code, code == 0 ? "Completed" : "Error", name).notes.stop = StopIntent{cause};
  }
  void Waits(const std::string& reason, const std::string& message = "the details", const std::string& name = "app") {
    held[name] = {reason, message};
    facts.view->container_obstacles[name] = {CauseNamed(reason, "").reason, message, node.now + 38s};
  }
  void Blocked(const std::string& reason) {
    Pod().obstacle = {CauseNamed(reason, "").reason, "the details", node.now + 5s};
  }
  void Ended(const std::string& reason, const std::string& message) {
    facts.view->end = {Phase::kFailed, CauseNamed(reason, message)};
  }
  void Refused(const std::string& reason, const std::string& message) {
    facts.view->end = {Phase::kFailed, CauseNamed(reason, message), true};
  }
  void Finished(Phase phase) { facts.view->end = PodEnd{phase}; }
  void Probed(ProbeKind kind, int failures, ProbeFault fault = {}, const std::string& name = "app") {
    InstanceNotes& notes = std::ranges::find(observed.instances, name, &Instance::name)->notes;
    if (kind != ProbeKind::kLiveness) notes.ready = false;
    if (kind == ProbeKind::kStartup) notes.started = false;
    facts.probes.push_back({.container = name,
                            .kind = kind,
                            .counted_failures = failures,
                            .bad_runs = failures,
                            .bad_since = node.wall - 50s,
                            .last_bad = {ProbeOutcome::Kind::kFailure, "the details", "db is down", {}, fault},
                            .next_run = node.now + 4s});
  }
  void Calls(Operation operation, Duration age) {
    facts.calls.push_back({operation, facts.view->pod, "app:1", node.now - age});
  }
  void SawFailure(ProbeKind kind, const std::string& message) {
    facts.timeline.push_back(
        {node.wall - 3s, node.wall - 3s, 1, {.message = message, .container = "app", .failed_probe = kind}});
  }
  void File(FileReport file, bool names_pod) {
    node.sources = {{.location = "/m", .files = {std::move(file)}}};
    if (names_pod) facts.files = {node.sources[0].files.data()};
  }
  // Revision 1 runs and is ready; the file has revision 2.
  ReleaseReport& Released(ReleaseState state) {
    Pod();
    Runs();
    return facts.release.emplace(ReleaseReport{
        .state = state, .running = facts.view->pod, .wanted_revision = 2, .running_revision = 1, .rollback_target = 1});
  }

  const Facts& Settled() {
    if (!facts.view || !has_status) return facts;
    for (Instance& instance : observed.instances) instance.notes.ready &= !instance.process_gone;
    status = BuildPodStatus(
        {.pod = *facts.view->pod, .observed = observed, .runtime_name = "fake", .held = held, .end = facts.view->end});
    facts.view->status = &status;
    facts.view->observed = &observed;
    return facts;
  }
};

inline const Problem kTypo{
    .file = "/m/web.yaml", .line = 7, .field = "spec.containers[0].image", .message = "is required"};
inline const std::string kInit = "initContainers: [{name: setup, image: s}],";
inline const std::string kHttp = "{httpGet: {path: /healthz, port: 80}}";

struct Row {
  const char* reason;  // Of the last finding.
  Tone tone;
  std::vector<std::string> says;
  void (*arrange)(Scene&);
};

inline void CheckRows(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    Scene scene;
    row.arrange(scene);
    const Finding finding = Explain(scene.Settled()).back();
    const std::string text = Join({finding.cause, Join(finding.evidence, "\n"), finding.output, finding.next}, "\n");
    INFO(row.reason << ": " << text);
    CHECK(finding.reason == row.reason);
    CHECK(Name(finding.tone) == Name(row.tone));
    for (const std::string& words : row.says) CHECK_THAT(text, Contains(words));
  }
}

}  // namespace podloop::debug
