#include "agent/debug/event_journal.h"

#include "test/support/catch.h"
#include "test/support/samples.h"
#include "test/support/sim_loop.h"

namespace podloop::debug {
namespace {

struct Journalled {
  SimLoop loop;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  Checkpoints checkpoints{loop, disk};
  std::optional<EventJournal> journal{std::in_place, loop, checkpoints};

  void Add(int pod_number, const Event& event) {
    Pod pod{PodUid("uid")};
    pod.name = "web-" + std::to_string(pod_number);
    journal->Add(&pod, event);
  }
  // Without a word, as at a power cut.
  void Restart() { journal.emplace(loop, checkpoints); }
  std::vector<NodeEvent> Since(WallTime since = {}) {
    return loop.Await(journal->Read(since, [](const NodeEvent&) { return true; }));
  }
};

TEST_CASE_METHOD(Journalled, "an idle node, runtime calls and probes' verdicts write nothing") {
  for (const Event::Kind kind : {Event::Kind::kCall, Event::Kind::kPlan, Event::Kind::kProbe})
    Add(0, {kind, "Routine", ""});
  loop.RunFor(24h);
  journal->Save();
  loop.RunFor(1s);
  CHECK(disk->writes == 0);
}

TEST_CASE_METHOD(Journalled, "the start of 110 pods takes a few writes, and all of it is there after a restart") {
  for (int pod = 0; pod < 110; ++pod) {
    for (const char* reason : {"Pulled", "Created", "Started"})
      Add(pod, {.reason = reason, .message = "container app\nof it"});
    loop.RunFor(50ms);
  }
  loop.RunFor(24h);
  CHECK(disk->writes <= 7);
  Restart();
  const std::vector<NodeEvent> events = Since();
  REQUIRE(events.size() == 330);
  CHECK(events.front().entry.event.message == "container app\nof it");
  CHECK(Since(loop.WallNow() - 1h).empty());
}

TEST_CASE_METHOD(Journalled, "crash loops and flapping probes wear the disk little") {
  const int pods = GENERATE(1, 110);
  for (int round = 0; round < 360; ++round) {
    for (int pod = 0; pod < pods; ++pod) {
      Add(pod, {.kind = Event::Kind::kWarning,
                .reason = "Unhealthy",
                .message = "Readiness probe failed: no answer from port " + std::to_string(round),
                .failed_probe = ProbeKind::kReadiness});
      Add(pod, {Event::Kind::kWarning, "BackOff", "Back-off restarting failed container app"});
    }
    loop.RunFor(10s);
  }
  CHECK(disk->writes <= 8);
  uint32_t count = 0;
  for (const NodeEvent& event : Since()) count += event.entry.count;
  CHECK(count == 720U * pods);
}

TEST_CASE_METHOD(Journalled, "a storm is bounded in writes and bytes, says what it lost, and spares an app's events") {
  for (int number = 0; number < 36'000; ++number) {
    Add(0, {.reason = "New", .message = std::to_string(number) + std::string(1000, 'x')});
    loop.RunFor(100ms);
  }
  journal->Add(nullptr, {.reason = "Reverted", .app = "shop"});
  loop.RunFor(2min);
  CHECK(disk->writes <= EventJournal::kWriteBurst + 62);
  CHECK(disk->files.size() == EventJournal::kSegments);
  for (const auto& [path, bytes] : disk->files) CHECK(bytes.size() < EventJournal::kMostSegmentBytes * 5 / 4);
  Restart();
  std::set<std::string> reasons;
  for (const NodeEvent& event : Since()) reasons.insert(event.entry.event.reason);
  CHECK(reasons == std::set<std::string>{"EventsDropped", "New", "Reverted"});
}

TEST_CASE_METHOD(Journalled, "a run of restarts pushes nothing out") {
  for (int run = 0; run < 100; ++run) {
    journal->Add(nullptr, {.reason = "Starting"});
    loop.RunFor(2s);
    Restart();
  }
  CHECK(Since().size() == 100);
}

TEST_CASE_METHOD(Journalled, "the stored events of format 1 are read, and a damaged segment is passed over") {
  LoadSamples(*disk, "events");
  disk->files["events/7.ckpt"] = "torn";
  Restart();
  const std::vector<NodeEvent> events = Since();
  REQUIRE(events.size() == 2);
  CHECK(events[0].pod == "shop/db-0");
  CHECK(events[0].entry.count == 3);
  CHECK(events[0].entry.at - events[0].entry.first_at == 30s);
  CHECK(events[0].entry.event.kind == Event::Kind::kWarning);
  CHECK(events[0].entry.event.container == "redis");
  CHECK(events[1].pod.empty());
  CHECK(events[1].entry.event.app == "shop");
  CHECK(events[1].entry.event.message == "revision 2 is Ready");
}

}  // namespace
}  // namespace podloop::debug
