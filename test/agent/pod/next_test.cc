#include "agent/pod/planner.h"
#include "test/agent/pod/scene.h"

namespace podloop {
namespace {

using enum InstanceState;
using enum StopPurpose;

struct Arrow {
  const char* why;
  const char* policy;
  std::function<void(Scene&)> story;
  const char* want;
};

void Check(const Arrow& row) {
  INFO(row.why);
  Scene scene(row.policy);
  row.story(scene);
  CHECK(scene.Summary() == row.want);
}

void Runs(Scene& s) {
  s.Sandbox();
  s.Has("app", kRunning);
  s.Look();
  s.End<job::SetUpVolumes>();
  s.End<job::KeepFiles>();
}

void Exits(Scene& s, int code) {
  s.Has("app", kExited, code);
  s.Look();
}

void SandboxStops(Scene& s) {
  s.End<job::StopSandboxes>();
  s.runtime.sandboxes.front().ready = false;
  s.Look();
}

void FailsLiveness(Scene& s) {
  s.health[ContainerId("app")].liveness = Health::kFailing;
  s.Give(input::Sync());
}

// Up to the point at which its container has left with 0 on SIGTERM.
void IsStopped(Scene& s, input::Stop stop) {
  Runs(s);
  s.Give(std::move(stop));
  s.Look();
  s.End<job::StopContainer>();
  Exits(s, 0);
  SandboxStops(s);
}

void Finishes(Scene& s) {
  Runs(s);
  Exits(s, 0);
  SandboxStops(s);
  s.End<job::Store>();
}

void Recalls(Scene& s, PodRecord record) { s.state.record = std::make_shared<const PodRecord>(std::move(record)); }

void HasUnstarted(Scene& s, InstanceState state, ExitKind kind = {}) {
  s.Sandbox();
  s.Has("app", state, 128).exit_kind = kind;
  s.Look();
  s.End<job::SetUpVolumes>();
}

}  // namespace

TEST_CASE("each arrow of the lifecycle") {
  static const Cause no_room{Reason::kNodePorts, "no room"};
  Check(GENERATE(values<Arrow>({
      {"a pod is looked at first", "Always", [](Scene& s) { s.Give(input::Sync()); }, "Observing: look"},
      {"a request waits for that look", "Always", [](Scene& s) { s.Give(input::Stop{kForRemoval}); },
       "Observing: look"},
      {"a new pod waits for its turn", "Always",
       [](Scene& s) {
         s.admittance = Turn::kWait;
         s.Look();
       },
       "Queued:"},
      {"and then begins with its volumes", "Always", [](Scene& s) { s.Look(); }, "Running: volumes"},
      {"a static pod is refused", "Always",
       [](Scene& s) {
         s.admittance = no_room;
         s.Look();
       },
       "Refused:"},
      {"until there is room", "Always",
       [](Scene& s) {
         s.admittance = no_room;
         s.Look();
         s.admittance = Turn::kGo;
         s.Give(input::Sync());
       },
       "Running: volumes"},
      {"what runs is never refused", "Always",
       [](Scene& s) {
         s.admittance = no_room;
         Runs(s);
       },
       "Running:"},
      {"a job that is done gives up its sandbox", "Never",
       [](Scene& s) {
         Runs(s);
         Exits(s, 0);
       },
       "Stopping: stopSandbox"},
      {"its end is stored before it is shown", "Never",
       [](Scene& s) {
         Runs(s);
         Exits(s, 0);
         SandboxStops(s);
       },
       "Stopped: store"},
      {"then its volumes go", "Never", Finishes, "Ended: release"},
      {"and it rests", "Never",
       [](Scene& s) {
         Finishes(s);
         s.End<job::ReleaseVolumes>();
       },
       "Released:"},
      {"a restart is a new life", "Never",
       [](Scene& s) {
         Finishes(s);
         s.Give(input::Restart());
       },
       "Running: cancel volumes"},
      {"after a shutdown a pod waits to go on", "OnFailure",
       [](Scene& s) {
         s.admittance = Turn::kWait;
         IsStopped(s, {kForShutdown});
       },
       "Queued:"},
      {"unless it must not run twice", "Never", [](Scene& s) { IsStopped(s, {kForShutdown}); }, "Stopped: store"},
      {"a removal keeps the evidence first", "Always",
       [](Scene& s) {
         IsStopped(s, {kForRemoval});
         s.End<job::KeepFiles>();
       },
       "Removing: remove"},
      {"and ends with the folders", "Always",
       [](Scene& s) {
         s.Give(input::Stop{kForRemoval});
         s.Look();
         s.Look();
         s.End<job::RemoveFolders>();
       },
       "Removed:"},
  })));
}

TEST_CASE("nothing is stopped on old evidence") {
  Check(GENERATE(values<Arrow>({
      {"a failed probe calls for a look", "Always",
       [](Scene& s) {
         Runs(s);
         FailsLiveness(s);
       },
       "Running: look"},
      {"which bears it out", "Always",
       [](Scene& s) {
         Runs(s);
         FailsLiveness(s);
         s.Look();
       },
       "Running: stop"},
      {"a look begun before the verdict does not", "Always",
       [](Scene& s) {
         Runs(s);
         s.Give(input::Sync(), true);
         FailsLiveness(s);
         s.Look();
       },
       "Running: look"},
      {"what the kernel says has ended is not stopped", "OnFailure",
       [](Scene& s) {
         Runs(s);
         FailsLiveness(s);
         s.gone = {"app"};
         s.Look();
       },
       "Running:"},
      {"a job that was stopped runs again", "OnFailure",
       [](Scene& s) {
         Runs(s);
         FailsLiveness(s);
         s.Look();
         Exits(s, 0);
       },
       "Running: configure"},
      {"one that had ended by itself does not", "OnFailure",
       [](Scene& s) {
         Runs(s);
         FailsLiveness(s);
         s.Look();
         s.Has("app", kExited).finished_at -= 5s;
         s.Look();
       },
       "Stopping: stopSandbox"},
      {"unless the clock has stepped, and may lie", "OnFailure",
       [](Scene& s) {
         Runs(s);
         FailsLiveness(s);
         s.Look();
         s.Has("app", kExited).finished_at -= 5s;
         s.clock_step = 1h;
         s.Look();
       },
       "Running: configure"},
      {"a lost exit code is no cause to run again", "OnFailure",
       [](Scene& s) {
         Runs(s);
         s.Has("app", kExited, 255).exit_kind = ExitKind::kCodeLost;
         s.Look();
       },
       "Stopping: stopSandbox"},
      {"an agent that is leaving begins no stop", "Always",
       [](Scene& s) {
         Runs(s);
         s.draining = true;
         FailsLiveness(s);
         s.Give(input::Sync());
       },
       "Running:"},
  })));
}

TEST_CASE("a start is neither lost nor doubled") {
  Check(GENERATE(values<Arrow>({
      {"a created instance is started", "Never", [](Scene& s) { HasUnstarted(s, kCreated); }, "Running: start"},
      {"but not before a changed spec has its volumes", "Always",
       [](Scene& s) {
         Runs(s);
         Pod changed = *s.state.pod;
         changed.spec_json += " ";
         s.Give(input::Update{std::make_shared<const Pod>(changed)});
         Exits(s, 1);
       },
       "Running:"},
      {"one that was called off makes way", "Never", [](Scene& s) { HasUnstarted(s, kExited, ExitKind::kCalledOff); },
       "Running: remove"},
      {"so does one that failed unseen", "Never", [](Scene& s) { HasUnstarted(s, kExited, ExitKind::kNeverBegan); },
       "Running: remove"},
      {"one that may have run counts", "Never",
       [](Scene& s) {
         s.Sandbox();
         s.Has("app", kExited, 128).exit_kind = ExitKind::kStartFailed;
         s.Look();
       },
       "Stopping: stopSandbox"},
  })));
}

TEST_CASE("the higher life wins") {
  static const Instance old{.id = ContainerId("old"), .name = "app", .state = kExited};
  static const PodRecord ended{stage::Ended{{Phase::kSucceeded}}, {}, {old}};
  Check(GENERATE(values<Arrow>({
      {"an end is final though the runtime has forgotten", "Never",
       [](Scene& s) {
         Recalls(s, ended);
         s.Look();
       },
       "Ended: release"},
      {"or a lost call has made a sandbox", "Never",
       [](Scene& s) {
         Recalls(s, ended);
         s.Sandbox();
         s.Look();
       },
       "Ended: stopSandbox"},
      {"a later life outranks the record", "Never",
       [](Scene& s) {
         Recalls(s, ended);
         s.Sandbox().life = 1;
         s.Has("app", kRunning).life = 1;
         s.Look();
       },
       "Running: volumes"},
      {"what the kubelet started meanwhile goes on with the life that it found", "Never",
       [](Scene& s) {
         s.Sandbox().life = 1;
         s.Has("app", kRunning).life = kUnlabelled;
         s.Look();
       },
       "Running: volumes"},
      {"also in a sandbox of its own", "Never",
       [](Scene& s) {
         Recalls(s, {.memory = {.life = 1}});
         s.Sandbox().life = s.Has("app", kRunning).life = kUnlabelled;
         s.Look();
       },
       "Running: volumes"},
      {"a restart stops what an earlier release started", "Never",
       [](Scene& s) {
         s.Sandbox().life = kUnlabelled;
         Recalls(s, {.memory = {.life = 1}, .instances = {s.Has("app", kRunning)}});
         s.runtime.instances[0].life = kUnlabelled;
         s.Look();
       },
       "Running: volumes stop"},
      {"a restart on record stops the earlier life", "Never",
       [](Scene& s) {
         Recalls(s, {.memory = {.life = 1}});
         s.Sandbox();
         s.Has("app", kRunning);
         s.Look();
       },
       "Running: volumes stop"},
      {"a removal that was cut short becomes a restart", "Never",
       [](Scene& s) {
         Recalls(s, {stage::Stopping{kForRemoval}, {}, {old}});
         s.Look();
       },
       "Running: volumes"},
      {"unless its volumes may be half gone", "Never",
       [](Scene& s) {
         Recalls(s, {stage::Removing()});
         s.Look();
       },
       "Removing: removeFolders"},
  })));
}

TEST_CASE("a job that podloop stopped has failed, whatever its exit code") {
  const auto [policy, cause, phase] = GENERATE(table<const char*, std::optional<Cause>, Phase>({
      {"Never", {}, Phase::kFailed},
      {"OnFailure", {}, Phase::kFailed},
      {"Always", {}, Phase::kSucceeded},
      {"Always", Cause{Reason::kEvicted}, Phase::kFailed},
  }));
  Scene scene(policy);
  IsStopped(scene, {kForGood, cause});
  CHECK(*EndOf(scene.state.stage) == PodEnd{phase, cause});
}

TEST_CASE("a job that had done its work is not failed by an eviction") {
  Scene scene("Never");
  Runs(scene);
  scene.Give(input::Stop{kForGood, Cause{Reason::kEvicted}});
  Exits(scene, 0);
  SandboxStops(scene);
  CHECK(*EndOf(scene.state.stage) == PodEnd{Phase::kSucceeded});
}

}  // namespace podloop
