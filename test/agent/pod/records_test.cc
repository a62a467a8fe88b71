#include "agent/pod/migration.h"
#include "agent/pod/pod_records.h"
#include "base/files.h"
#include "test/agent/pod/scene.h"
#include "test/support/memory_disk.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

struct Shelf {
  SimLoop loop;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  Checkpoints checkpoints{loop, disk};

  StoredPod Open(const char* boot = "boot") {
    const PodRecords records(checkpoints, boot);
    REQUIRE(records.unclaimed().size() == 1);
    return records.unclaimed().begin()->second;
  }
  StoredPod OpenSample(const char* path, const char* boot = "boot") {
    const auto sample = ReadFile(path);
    REQUIRE(sample);
    disk->files["pods/sample.ckpt"] = *sample;
    return Open(boot);
  }
  StoredPod RoundTrip(const StoredPod& stored) {
    disk->files.clear();
    PodRecords(checkpoints, "boot").Save(*stored.pod, stored.record, &stored.shown);
    loop.RunFor(1s);
    return Open();
  }
};

}  // namespace

TEST_CASE_METHOD(Shelf, "the stored sample of each format opens whole") {
  const char* path = GENERATE("test/samples/pods-1.ckpt", "test/samples/pods-2.ckpt");
  const auto [pod, record, shown] = OpenSample(path);
  CHECK(pod->FullName() == "default/web-node");
  CHECK(pod->FindContainer("app")->pre_stop.has_value());
  CHECK(std::holds_alternative<stage::Queued>(record.stage));
  CHECK(record.memory.backoffs.at("app") == RestartBackOff{10s, TimePoint(1001033ms)});
  CHECK(record.memory.active_since == TimePoint(1000006ms));
  CHECK(record.memory.active_at == ParseTime("2026-01-01T00:00:00Z"));
  CHECK(record.memory.condemned == std::set{SandboxId("0ld")});
  CHECK(record.memory.discarded == std::set{ContainerId("unstarted")});
  REQUIRE(record.instances.size() == 2);
  const Instance& running = record.instances[0];
  CHECK(
      (running.attempt == 1 && running.state == InstanceState::kRunning && running.sandbox.value.starts_with("9e37")));
  CHECK(running.notes == InstanceNotes{TimePoint(1001037ms), true, true, true});
  CHECK((record.instances[1].attempt == 0 && record.instances[1].exit_code == 3));
  CHECK(shown.pod_ips == std::vector<std::string>{"127.1.0.3"});
  CHECK(shown.FindCondition("Ready")->last_transition == ParseTime("2026-01-01T00:00:01Z"));

  const PodMemory after_reboot = OpenSample(path, "another").record.memory;
  CHECK((after_reboot.backoffs.empty() && !after_reboot.active_since));
}

TEST_CASE_METHOD(Shelf, "the stored sample of an app's stopped pod opens so in any boot") {
  const StoredPod stored = OpenSample("test/samples/pods-2-stopped.ckpt", GENERATE("boot", "another"));
  CHECK(stored.pod->source == Source::kApp);
  CHECK(stored.record.memory.parked);
  CHECK(stored.record.memory.before_parking == std::set{ContainerId("b54c")});
  CHECK(stored.record.instances.at(0).notes.stop->cause == StopCause::kReplaced);
  CHECK_FALSE(OpenSample("test/samples/pods-2.ckpt").record.memory.parked);
}

TEST_CASE_METHOD(Shelf, "every stage and note survives being stored") {
  StoredPod stored = OpenSample("test/samples/pods-1.ckpt");
  stored.record.has_raw_messages = false;  // Only a migration sets it.
  const Cause cause{Reason::kOutOf, "no room", "example.test/gpu"};
  stored.record.stage = GENERATE_REF(values<decltype(PodRecord::stage)>({
      stage::Stopping{StopPurpose::kForGood, cause, 3s, true},
      stage::Stopping{StopPurpose::kForRemoval},
      stage::Ended{{Phase::kSucceeded}},
      stage::Ended{{Phase::kFailed, Cause{Reason::kNone, "why", "ByAnother"}}},
      stage::Removing(),
      stage::Removing{PodEnd{Phase::kFailed, cause, true}},
  }));
  stored.record.memory.life = stored.record.instances[0].life = 2;
  stored.record.instances[0].notes.stop = {StopCause::kPodEnds, TimePoint(5s), WallTime(6s)};
  stored.record.instances[1].exit_kind = ExitKind::kCodeLost;
  stored.record.instances[1].local_image_id = "sha256:1";
  stored.record.resizing = stored.record.memory.parked = true;
  stored.record.memory.before_parking = {stored.record.instances[1].id};
  CHECK(RoundTrip(stored).record == stored.record);
}

TEST_CASE("what format 1 had set out to do goes on") {
  struct Row {
    const char* why;
    const char* phase;
    const char* memory;
    const char* want;
  };
  const Row row = GENERATE(values<Row>({
      {"a finished job stays so", "Succeeded", "{}", "Ended: release"},
      {"one that ended unseen is not run again", "Running", "{}", "Stopping: stopSandbox"},
      {"a restart goes through", "Running", R"({"replaceSandboxesBelow":2,"containers":{"app":{"replaceBelow":1}}})",
       "Running: stopSandbox volumes"},
      {"so does an eviction", "Running", R"({"verdict":{"reason":"Evicted"},"containers":{"app":{"replaceBelow":1}}})",
       "Stopping: stopSandbox"},
      {"a removal that was cut short becomes a restart", "Running", R"({"removing":true})", "Running: volumes look"},
  }));
  INFO(row.why);
  const json::value data = *ParseJson(fmt::format(
      R"({{"memory":{},"status":{{"phase":"{}","containerStatuses":[{{"name":"app","containerID":"c://app","state":{{"running":{{}}}}}}]}}}})",
      row.memory, row.phase));
  Scene scene("Never");
  scene.state.record = std::make_shared<const PodRecord>(MigrateFormat1(data, true));
  scene.Sandbox().ready = row.phase != std::string_view("Succeeded");
  scene.Has("app", InstanceState::kExited);
  scene.Look();
  CHECK(scene.Summary() == row.want);
}

TEST_CASE("what format 1 kept of a failed container's last words is not shown") {
  const bool is_in_runtime = GENERATE(true, false);
  const json::value data = *ParseJson(R"({"status":{"phase":"Failed","containerStatuses":[{"name":"app",
      "containerID":"c://app","state":{"terminated":{"containerID":"c://app","exitCode":1,"message":"pw=s3cret"}}}]}})");
  Scene scene("Never");
  scene.state.record = std::make_shared<const PodRecord>(MigrateFormat1(data, true));
  if (is_in_runtime) {
    scene.Sandbox().ready = false;
    scene.Has("app", InstanceState::kExited, 1).message = "pw=$(PASSWORD)";
  }
  scene.Look();
  REQUIRE(scene.state.seen.instances.size() == 1);
  CHECK(scene.state.seen.instances[0].message == (is_in_runtime ? "pw=$(PASSWORD)" : "<withheld>"));
}

}  // namespace podloop
