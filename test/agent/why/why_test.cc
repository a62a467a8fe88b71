#include "agent/why/status_word.h"
#include "agent/why/wait.h"
#include "base/text.h"
#include "status/pod_status_builder.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop::debug {
namespace {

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

const Problem kTypo{.file = "/m/web.yaml", .line = 7, .field = "spec.containers[0].image", .message = "is required"};
const std::string kInit = "initContainers: [{name: setup, image: s}],";
const std::string kHttp = "{httpGet: {path: /healthz, port: 80}}";

struct Row {
  const char* reason;  // Of the last finding.
  Tone tone;
  std::vector<std::string> says;
  void (*arrange)(Scene&);
};

void CheckRows(const std::vector<Row>& rows) {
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

TEST_CASE("a stopped pod says how to start it, and is not waited for") {
  Scene scene;
  scene.Pod();
  scene.Runs();
  CHECK(Judge(scene.Settled(), Goal::kStopped).state == Progress::State::kPending);
  scene.facts.view->obstacle = Obstacle{.reason = Reason::kStopped};
  CHECK(StatusWord(*scene.facts.view) == "Stopped");
  CHECK_THAT(Explain(scene.facts).front().cause, Contains("`podloopctl start web`"));
  CHECK(Judge(scene.facts, Goal::kStopped).state == Progress::State::kReached);
  CHECK(Judge(scene.facts, Goal::kReady).state == Progress::State::kHopeless);
}

TEST_CASE("of many pods, the one that is furthest behind speaks for all") {
  using enum Progress::State;
  const Progress done{kReached, {kGood}}, failed{kReached, {kBad}, 3}, slow{kPending, {kBusy}}, stuck{kPending, {kBad}};
  CHECK(FurthestBehind(std::vector{done, failed}) == 1);
  CHECK(FurthestBehind(std::vector{failed, slow}) == 1);
  CHECK(FurthestBehind(std::vector{slow, stuck, done}) == 1);
  CHECK(FurthestBehind(std::vector{stuck, Progress{kHopeless, {kDone}}}) == 1);
}

// clang-format off
TEST_CASE("why a pod is absent") {
  CheckRows({
      {"NotFound", kBad, {"web is an app: `podloopctl apps web`"}, [](Scene& s) { s.node.apps = {"web"}; }},
      {"NotFound", kBad, {"Did you mean shop/web-5d9f7-x2b4c?"}, [](Scene& s) { s.node.pod_names = {"shop/web-5d9f7-x2b4c"}; }},
      {"Removed", kDone, {"the app shop no longer asks for it"},
       [](Scene& s) { s.facts.timeline.push_back({s.node.wall, s.node.wall, 1, {.app = "shop"}}); }},
      {"InvalidManifest", kBad, {"web.yaml has an error", "web.yaml:7: spec.containers[0].image: is required"},
       [](Scene& s) { s.File({.path = "/m/web.yaml", .state = FileState::kInvalid, .problems = {kTypo}}, false); }},
      {"InvalidManifest", kBad, {"all.yaml has an error"},
       [](Scene& s) { s.File({.path = "/m/all.yaml", .state = FileState::kInvalid, .problems = {kTypo}}, true); }},
      {"NotFound", kBad, {"it may be in a file with an error"},
       [](Scene& s) { s.File({.path = "/m/all.yaml", .state = FileState::kInvalid, .problems = {kTypo}}, false); }},
      {"FileSkipped", kBad, {"web.yaml.bak is not read", "backup file"},
       [](Scene& s) { s.File({"/m/web.yaml.bak", FileState::kSkipped, "backup file"}, false); }},
      {"FileBeingWritten", kBusy, {"open for writing"},
       [](Scene& s) { s.File({"/m/web.yaml", FileState::kWriting}, false); }},
      {"NotAPod", kBad, {"web is a Deployment"},
       [](Scene& s) { s.File({.path = "/m/x", .skipped_objects = {{.kind = "Deployment", .name = "web"}}}, false); }},
      {"NotFound", kBad, {"web.yaml holds the pod default/shop"},
       [](Scene& s) { s.File({.path = "/m/web.yaml", .objects = {{"Pod", "default", "shop"}}}, false); }},
      {"NotFound", kBad, {"Did you mean webb?"}, [](Scene& s) { s.node.pod_names = {"default/db", "default/webb"}; }},
      {"NotFound", kBad, {"web in namespace shop?"}, [](Scene& s) { s.node.pod_names = {"default/webb", "shop/web"}; }},
      {"NotFound", kBad, {"set staticPodPath"}, [](Scene&) {}},
      {"SourceUnreadable", kBad, {"/m cannot be read", "I/O error"}, [](Scene& s) { s.node.sources = {{"/m", "I/O error"}}; }},
      {"ClusterUnreachable", kBad, {"https://api: refused"},
       [](Scene& s) { s.node.cluster = {.server = "https://api", .last_error = "refused"}; }},
      {"Observing", kBusy, {"asking the runtime"}, [](Scene& s) {
         s.File({.path = "/m/web.yaml"}, true);
         s.facts.release = {.state = ReleaseState::kRemoved};
       }},
      {"RuntimeDown", kBad, {"no socket"}, [](Scene& s) { s.File({.path = "/m/web.yaml"}, true); s.node.runtime.problem = "no socket"; }},
      {"LeftAlone", kBusy, {"another source"}, [](Scene& s) { s.node.leftovers = {{{}, "default/web", "another source"}}; }},
      {"Removed", kDone, {"exited 3", "goodbye", "podloopctl history web"}, [](Scene& s) {
         s.facts.release = {.state = ReleaseState::kRemoved};
         s.facts.evidence = {{.container = "app", .exit_code = 3, .log = "goodbye"}};
       }},
  });
}

TEST_CASE("why a whole pod waits") {
  CheckRows({
      {"FailedMount", kBad, {"volumes", "the details", "tries again in 5s"}, [](Scene& s) { s.Blocked("FailedMount"); }},
      {"NetworkNotReady", kBad, {"CNI"}, [](Scene& s) { s.Blocked("NetworkNotReady"); }},
      {"FailedCreatePodSandBox", kBad, {"sandbox", "doctor"}, [](Scene& s) { s.Blocked("FailedCreatePodSandBox"); }},
      {"FailedCreatePodContainer", kBad, {"cgroup"}, [](Scene& s) { s.Blocked("FailedCreatePodContainer"); }},
      {"FailedKillPod", kBad, {"failed to stop"}, [](Scene& s) { s.Blocked("FailedKillPod"); }},
      {"FailedSync", kBad, {"up to date"}, [](Scene& s) { s.Blocked("FailedSync"); }},
      {"UnsupportedField", kBad, {"held back"}, [](Scene& s) { s.Blocked("UnsupportedField"); }},
      {"DeviceNotFound", kBad, {"podloop.io/devices"}, [](Scene& s) { s.Blocked("DeviceNotFound"); }},
      {"FailedPrepareDynamicResources", kBad, {"resource claims", "the details"},
       [](Scene& s) { s.Blocked("FailedPrepareDynamicResources"); }},
      {"TimedOut", kBad, {"cannot start", "the details"}, [](Scene& s) { s.Blocked("TimedOut"); }},
      {"RuntimeDown", kBad, {"no socket"}, [](Scene& s) { s.Pod(); s.Runs(); s.node.runtime.problem = "no socket"; }},
      {"RuntimeCallHung", kBad, {"not answered StartContainer for 45s"},
       [](Scene& s) { s.Pod(); s.Calls(Operation::kStartContainer, 45s); }},
      {"RuntimeCallHung", kBad, {"sandbox image"}, [](Scene& s) { s.Pod(); s.Calls(Operation::kRunSandbox, 45s); }},
      {"Pulling", kBusy, {"app:1 is being pulled", "45s"}, [](Scene& s) { s.Pod(); s.Calls(Operation::kPullImage, 45s); }},
      {"Pulling", kBusy, {"waits for a login", "provider vault"}, [](Scene& s) { s.Pod(); s.facts.provider_waits = {"provider vault"}; }},
      {"Stopping", kBusy, {"no longer asks", "grace period is 30s"},
       [](Scene& s) { s.Pod().wanted = false; s.Calls(Operation::kStopContainer, 25s); }},
      {"RuntimeCallHung", kBad, {"StopContainer"}, [](Scene& s) { s.Pod().wanted = false; s.Calls(Operation::kStopContainer, 45s); }},
      {"Queued", kBusy, {"earlier version", "stopping container app"}, [](Scene& s) {
         s.facts.earlier = {.pod = s.Pod().pod, .activity = "stopping container app"};
         s.facts.view->stage = PodStage::kQueued;
       }},
      {"Queued", kBusy, {"host ports or resources", "default/old"},
       [](Scene& s) { s.Pod().stage = PodStage::kQueued; s.node.leaving_pods = {"default/old"}; }},
      {"Queued", kBusy, {"shutting down", "called off"}, [](Scene& s) { s.Pod().stage = PodStage::kQueued; s.node.shutting_down = true; }},
      {"Observing", kBusy, {"asking the runtime"}, [](Scene& s) { s.Pod(); s.has_status = false; }},
      {"Starting", kBusy, {"creating its sandbox"}, [](Scene& s) { s.Pod().activity = "creating its sandbox"; }},
      {"ReadinessGatesNotReady", kBad, {"a.test/open", "remove spec.readinessGates"},
       [](Scene& s) { s.Pod("", "readinessGates: [{conditionType: a.test/open}]"); s.Runs(); }},
  });
}

TEST_CASE("why the cluster has not heard of a pod's end") {
  Scene scene;
  scene.Blocked("FailedUnprepareDynamicResources");
  PodView& view = *scene.facts.view;
  auto pod = std::make_shared<podloop::Pod>(*view.pod);
  pod->claims = std::make_shared<PodClaims>();
  view.pod = pod;
  scene.Exited(0, "Completed");
  scene.Finished(Phase::kSucceeded);
  const Facts& facts = scene.Settled();
  CHECK(Explain(facts).front().evidence == std::vector<std::string>{"the details"});
  CHECK(Explain(facts).back().reason == "Completed");
  view.obstacle.reset();
  view.activity = "waiting for the driver";
  CHECK(Explain(facts).front().evidence.back() == "under way: waiting for the driver");
}

TEST_CASE("why a container waits") {
  for (const char* reason : {"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed",
                             "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "CreateContainerConfigError",
                             "DeviceNotFound", "CreateContainerError", "RunContainerError", "PostStartHookError"}) {
    Scene scene;
    scene.Pod();
    scene.Waits(reason);
    const Finding finding = Explain(scene.Settled()).front();
    CHECK(finding.reason == reason);
    CHECK(StatusWord(*scene.facts.view) == reason);
    CHECK(finding.cause != "Container app cannot start.");
    CHECK(finding.evidence == std::vector<std::string>{"the details"});
    CHECK_THAT(finding.next, Contains("in 38s"));
  }
  CheckRows({
      {"InitRunning", kBusy, {"Init container setup is still running, after 60s", "logs web -c setup"},
       [](Scene& s) { s.Pod("", kInit); s.Runs("setup").notes.ready = false; }},
      {"Exited", kBad, {"Init container setup exited 1", "wait until it has exited 0"},
       [](Scene& s) { s.Pod("", kInit); s.Exited(1, "Error", "setup"); s.Waits("CrashLoopBackOff", "", "setup"); }},
      {"StartupProbeFailing", kBusy, {"sidecar proxy", "wait until it has started"}, [](Scene& s) {
         s.Pod("", "initContainers: [{name: proxy, image: p, restartPolicy: Always, startupProbe: " + kHttp + "}]");
         s.Runs("proxy");
         s.Probed(ProbeKind::kStartup, 1, {}, "proxy");
       }},
  });
}

TEST_CASE("why a container is not ready") {
  using enum ProbeKind;
  using enum ProbeFault::Kind;
  CheckRows({
      {"ReadinessProbeFailing", kBad, {"GET /healthz on port 80, has returned 503 seven times since", "db is down", "in 4s"},
       [](Scene& s) { s.Pod("readinessProbe: " + kHttp); s.Runs(); s.Probed(kReadiness, 7, {kHttpStatus, 503}); }},
      {"ReadinessProbeFailing", kBad, {"TCP port 5432, has found the port closed twice"},
       [](Scene& s) { s.Pod("readinessProbe: {tcpSocket: {port: 5432}}"); s.Runs(); s.Probed(kReadiness, 2, {kRefused}); }},
      {"ReadinessProbeFailing", kBad, {"gRPC port 9, has timed out"},
       [](Scene& s) { s.Pod("readinessProbe: {grpc: {port: 9}}"); s.Runs(); s.Probed(kReadiness, 2, {kTimedOut}); }},
      {"ReadinessProbeFailing", kBad, {"`check -p x`, has failed on all 12 tries"},
       [](Scene& s) { s.Pod("readinessProbe: {exec: {command: [check, -p, x]}}"); s.Runs(); s.Probed(kReadiness, 12); }},
      {"ReadinessProbeFailing", kBad, {"app, a command, has failed"}, [](Scene& s) {
         s.Pod("readinessProbe: {exec: {command: [check, -p, x]}}"); s.Runs(); s.Probed(kReadiness, 1);
         s.facts.for_root = false;
       }},
      {"ReadinessProbePending", kBusy, {"has not run yet", "initialDelaySeconds is 90"},
       [](Scene& s) { s.Pod("readinessProbe: {tcpSocket: {port: 1}, initialDelaySeconds: 90}"); s.Runs(); s.Probed(kReadiness, 0); }},
      {"StartupProbeFailing", kBusy, {"killed if it fails twice more"},
       [](Scene& s) { s.Pod("startupProbe: " + kHttp); s.Runs(); s.Probed(kStartup, 1); }},
      {"LivenessProbeFailing", kBad, {"killed if it fails once more"},
       [](Scene& s) { s.Pod("livenessProbe: " + kHttp); s.Runs(); s.Probed(kLiveness, 2); }},
      {"LivenessProbeFailed", kBad, {"was killed, because its liveness probe", "statuscode: 500"}, [](Scene& s) {
         s.Pod("livenessProbe: " + kHttp); s.Killed(StopCause::kLiveness, 137); s.Waits("CrashLoopBackOff");
         s.SawFailure(kLiveness, "statuscode: 500");
         s.SawFailure(kReadiness, "another probe's");
       }},
      {"StartupProbeFailing", kBad, {"was killed, because its startup probe"}, [](Scene& s) {
         s.Pod("startupProbe: " + kHttp); s.Killed(StopCause::kStartup, 137); s.Runs(); s.Probed(kStartup, 1);
       }},
      {"OOMKilled", kBad, {"exited 137, OOMKilled at its 64Mi memory limit", "starts again in 38s", "podloopctl restart web"},
       [](Scene& s) { s.Pod("resources: {limits: {memory: 64Mi}}"); s.Exited(137, "OOMKilled").exit_kind = ExitKind::kOomKilled; s.Waits("CrashLoopBackOff"); }},
      {"OOMKilled", kBad, {"no limit of its own"}, [](Scene& s) { s.Pod(); s.Exited(137, "OOMKilled").exit_kind = ExitKind::kOomKilled; }},
      {"Exited", kBad, {"exited 127", "not found", "restarted once", "sh: serve"}, [](Scene& s) {
         s.Pod(); s.Exited(127); s.Exited(127); s.Waits("CrashLoopBackOff");
         s.facts.last_words["app"] = "sh: serve";
       }},
      {"Exited", kBad, {"even after exit code 0"}, [](Scene& s) { s.Pod(); s.Exited(0, "Completed"); s.Waits("CrashLoopBackOff"); }},
      {"Exiting", kBusy, {"has just ended"}, [](Scene& s) { s.Pod(); s.Runs().process_gone = true; }},
      {"StartError", kBad, {"could not be started"}, [](Scene& s) { s.Pod(); s.Exited(128, "StartError").exit_kind = ExitKind::kNeverBegan; }},
      {"StartError", kBad, {"cut off"}, [](Scene& s) { s.Pod(); s.Exited(128, "StartError").exit_kind = ExitKind::kCalledOff; }},
      {"Exited", kBad, {"exited 137 (SIGKILL)"}, [](Scene& s) { s.Pod(); s.Exited(137, "OOMKilled"); }},  // Words decide nothing.
      {"PostStartPending", kBusy, {"postStart hook has not passed yet", "60s ago"},
       [](Scene& s) { s.Pod("lifecycle: {postStart: {exec: {command: [warm]}}}"); s.Runs().notes = {}; }},
      {"Stopping", kBusy, {"is being stopped, because its postStart hook failed"},
       [](Scene& s) { s.Pod("lifecycle: {postStart: {exec: {command: [warm]}}}"); s.Runs().notes = {.stop = StopIntent{StopCause::kPostStart}}; }},
      {"Ready", kGood, {"has restarted once"}, [](Scene& s) { s.Pod(); s.Killed(StopCause::kReplaced, 137); s.Runs(); }},
      {"RecentCrash", kBusy, {"its sandbox was lost"}, [](Scene& s) { s.Pod(); s.Killed(StopCause::kSandboxLost, 0); s.Runs(); }},
      {"ExitCodeLost", kBad, {"lost its exit code", "starts again"}, [](Scene& s) { s.Pod(); s.Exited(255, "Unknown").exit_kind = ExitKind::kCodeLost; }},
      {"ExitCodeLost", kBad, {"It is not restarted"},
       [](Scene& s) { s.Pod("", "restartPolicy: OnFailure"); s.Exited(255, "Unknown").exit_kind = ExitKind::kCodeLost; }},
      {"LivenessProbeFailing", kBad, {"is being stopped"}, [](Scene& s) {
         s.Pod("livenessProbe: " + kHttp); s.Runs(); s.Probed(kLiveness, 3);
         s.facts.probes[0].health = Health::kFailing;
       }},
      {"RecentCrash", kBusy, {"Before this run: Container app exited 2"}, [](Scene& s) { s.Pod(); s.Exited(2); s.Runs(); }},
      {"Ready", kGood, {"has restarted once; it last exited 2"}, [](Scene& s) { s.Pod(); s.Exited(2); s.Runs(); s.node.wall += 1h; }},
  });
}

TEST_CASE("why a pod has ended") {
  CheckRows({
      {"OutOfmemory", kBad, {"for lack of memory", "requested: 9", "whenever the cause may have gone"},
       [](Scene& s) { s.Pod(); s.Refused("OutOfmemory", "requested: 9"); }},
      {"NodePorts", kBad, {"host ports"}, [](Scene& s) { s.Pod(); s.Refused("NodePorts", "port 80"); }},
      {"SysctlForbidden", kBad, {"refused it"}, [](Scene& s) { s.Pod(); s.Refused("SysctlForbidden", "x"); }},
      {"Evicted", kBad, {"was evicted", "low on resource", "podloopctl restart web"}, [](Scene& s) { s.Pod(); s.Ended("Evicted", "low on resource"); }},
      {"Evicted", kBad, {"to protect the machine", "the details", "starts again in 5", "podloopctl restart web"},
       [](Scene& s) { s.Blocked("Evicted"); s.facts.view->stage = PodStage::kQueued; }},
      {"DeadlineExceeded", kBad, {"activeDeadlineSeconds, 5s"},
       [](Scene& s) { s.Pod("", "activeDeadlineSeconds: 5"); s.Ended("DeadlineExceeded", "too long"); }},
      {"Completed", kDone, {"succeeded", "runs it once more"},
       [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Exited(0, "Completed"); s.Finished(Phase::kSucceeded); }},
      {"Exited", kBad, {"exited 3", "does not start it again"},
       [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Exited(3); s.Finished(Phase::kFailed); }},
      {"OutOfpods", kBad, {"room for more pods"}, [](Scene& s) { s.Pod(); s.Refused("OutOfpods", ""); }},
      {"Evicted", kBad, {"refused it, being short of"}, [](Scene& s) { s.Pod(); s.Refused("Evicted", ""); }},
      {"Failed", kBad, {"no run of container app"}, [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Finished(Phase::kFailed); }},
      {"ExitCodeLost", kBad, {"lost its exit code", "rather than run twice", "podloop does not start it again", "podloopctl restart web"}, [](Scene& s) {
         s.Pod("", "restartPolicy: OnFailure"); s.Exited(255, "Unknown").exit_kind = ExitKind::kCodeLost; s.Finished(Phase::kFailed);
       }},
      {"Stopping", kBusy, {"it has failed", "its pod was deleted", "exited 0, but"}, [](Scene& s) {
         s.Pod("", "restartPolicy: Never").wanted = false; s.Killed(StopCause::kPodEnds, 0); s.Finished(Phase::kFailed);
       }},
  });
}

TEST_CASE("a job that podloop killed has failed, though it exited 0") {
  const auto [cause, reason, says] = GENERATE(table<StopCause, std::string, std::string>({
      {StopCause::kLiveness, "LivenessProbeFailed", "its liveness probe, GET /healthz"},
      {StopCause::kStartup, "StartupProbeFailed", "its startup probe, GET /healthz"},
      {StopCause::kPostStart, "PostStartHookError", "its postStart hook failed"},
      {StopCause::kEvicted, "Evicted", "its pod was evicted"},
      {StopCause::kShutdown, "Killed", "shutting down"},
      {StopCause::kSandboxLost, "Killed", "its sandbox was lost"},
      {StopCause::kPodEnds, "Killed", "its pod was deleted"},
  }));
  INFO(says);
  Scene scene;
  scene.Pod("livenessProbe: " + kHttp + ", startupProbe: " + kHttp, "restartPolicy: Never");
  scene.Killed(cause, 0);
  scene.Finished(Phase::kFailed);
  const Progress progress = Judge(scene.Settled(), Goal::kFinished);
  CHECK(progress.exit_code == 1);
  CHECK((progress.finding.reason == reason && progress.finding.tone == kBad));
  CHECK_THAT(progress.finding.cause, Contains(says));
  CHECK_THAT(Join(progress.finding.evidence, "\n"), Contains("exited 0, but"));
  CHECK(StatusWord(*scene.facts.view) == "Killed");
}

TEST_CASE("the status column says Completed only of work that was done") {
  const auto word = [](void (*arrange)(Scene&)) {
    Scene scene;
    arrange(scene);
    return StatusWord(*scene.Settled().view);
  };
  CHECK(word([](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Exited(0, "Completed"); s.Finished(Phase::kSucceeded); }) == "Completed");
  CHECK(word([](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Killed(StopCause::kLiveness, 0); }) == "Killed");
  CHECK(word([](Scene& s) { s.Pod("", kInit + "restartPolicy: Never"); s.Killed(StopCause::kShutdown, 0, "setup"); s.Finished(Phase::kFailed); }) == "Init:Killed");
  CHECK(word([](Scene& s) { s.Pod("", kInit); }) == "Init:0/1");
  CHECK(word([](Scene& s) { s.Pod("", kInit); s.Waits("ErrImagePull", "", "setup"); }) == "Init:ErrImagePull");
}

TEST_CASE("why what runs is not what the file says") {
  using enum ReleaseState;
  CheckRows({
      {"InvalidManifest", kBad, {"last good version is kept", "web.yaml:7"},
       [](Scene& s) { s.Released(kCurrent); s.File({.path = "/m/web.yaml", .state = FileState::kLastGood, .problems = {kTypo}}, true); }},
      {"DuplicateManifest", kBad, {"a.yaml is used, and b.yaml is not"},
       [](Scene& s) { s.Released(kCurrent); s.File({.path = "/m/b.yaml", .objects = {{"Pod", "default", "web", 1, "/m/a.yaml"}}}, true); }},
      {"ReleaseChecking", kBusy, {"Revision 2"}, [](Scene& s) { s.Released(kChecking); }},
      {"ReleaseWaiting", kBad, {"Revision 2 waits", "image app:2", "Revision 1 keeps running"},
       [](Scene& s) { s.Released(kWaiting).waits_for = {Reason::kErrImagePull, "image app:2"}; }},
      {"OnTrial", kBusy, {"revision 1 comes back in 20s"}, [](Scene& s) { s.Released(kCurrent).reverts_in = 20s; }},
      {"RolledBack", kBad, {"was rolled back, so revision 1 runs"}, [](Scene& s) { s.Released(kRolledBack); }},
      {"RolledBack", kBad, {"not kept yet"}, [](Scene& s) {
         s.Released(kRolledBack);
         s.facts.release->wanted = s.facts.view->pod;
         s.facts.last_words["app"] = "not kept yet";
       }},
      {"Reverted", kBad, {"was reverted", "not ready in 5s", "exited 1", "cannot open the drawer"}, [](Scene& s) {
         s.Released(kRolledBack).revisions = {{.number = 2, .rejection = "not ready in 5s", .reverted = true}};
         s.facts.evidence = {{.revision = 1, .exit_code = 9, .log = "other"}, {.revision = 2, .exit_code = 137},
                             {.revision = 2, .exit_code = 1, .log = "cannot open the drawer"}};
       }},
      {"TagMoved", kBusy, {"app:1 now names another image", "runs aaa, and the tag names bbb"},
       [](Scene& s) { s.Released(kCurrent); s.facts.moved_tags = {{"app", "app:1", "sha256:aaa", "sha256:bbb"}}; }},
  });
}

TEST_CASE("a wait counts only the revision that is in the file") {
  using enum Progress::State;
  using enum ReleaseState;
  struct WaitRow { const char* why; Goal goal; Progress::State state; int code; void (*arrange)(Scene&); };
  const std::vector<WaitRow> rows{
      {"ready", Goal::kReady, kReached, 0, [](Scene& s) { s.Released(kCurrent); }},
      {"the old one is ready", Goal::kReady, kPending, 0, [](Scene& s) { s.Released(kWaiting); }},
      {"the edit is being checked", Goal::kReady, kPending, 0, [](Scene& s) { s.Released(kChecking); }},
      {"the loop has not got the new one", Goal::kReady, kPending, 0, [](Scene& s) { s.Released(kCurrent); s.Pod("tty: true"); }},
      {"reverted", Goal::kReady, kHopeless, 0, [](Scene& s) { s.Released(kRolledBack); }},
      {"the file has an error", Goal::kReady, kHopeless, 0,
       [](Scene& s) { s.Released(kCurrent); s.File({.state = FileState::kLastGood, .problems = {kTypo}}, true); }},
      {"the file is being written", Goal::kReady, kPending, 0,
       [](Scene& s) { s.Released(kCurrent); s.File({.state = FileState::kWriting}, true); }},
      {"absent", Goal::kReady, kAbsent, 0, [](Scene&) {}},
      {"the agent has only just started", Goal::kReady, kPending, 0,
       [](Scene& s) { s.File({}, true); s.node.runtime.problem = "no answer yet"; }},
      {"crashing", Goal::kReady, kPending, 0, [](Scene& s) { s.Pod(); s.Exited(1); }},
      {"refused", Goal::kReady, kHopeless, 0, [](Scene& s) { s.Pod(); s.Refused("OutOfcpu", ""); }},
      {"refused job", Goal::kFinished, kReached, 1, [](Scene& s) { s.Pod(); s.Refused("OutOfcpu", ""); }},
      {"a server", Goal::kFinished, kHopeless, 0, [](Scene& s) { s.Released(kCurrent); }},
      {"a running job", Goal::kFinished, kPending, 0, [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Runs(); }},
      {"a failed job", Goal::kFinished, kReached, 3, [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Exited(3); s.Finished(Phase::kFailed); }},
      {"a job whose exit code was lost", Goal::kFinished, kReached, 1,
       [](Scene& s) { s.Pod("", "restartPolicy: OnFailure"); s.Exited(255, "Unknown").exit_kind = ExitKind::kCodeLost; s.Finished(Phase::kFailed); }},
      {"a failed init", Goal::kFinished, kReached, 4,
       [](Scene& s) { s.Pod("", kInit + "restartPolicy: Never"); s.Exited(4, "Error", "setup"); s.Finished(Phase::kFailed); }},
  };
  for (const WaitRow& row : rows) {
    INFO(row.why);
    Scene scene;
    row.arrange(scene);
    const Progress progress = Judge(scene.Settled(), row.goal);
    CHECK(Name(progress.state) == Name(row.state));
    CHECK(progress.exit_code == row.code);
  }
}
// clang-format on

}  // namespace
}  // namespace podloop::debug
