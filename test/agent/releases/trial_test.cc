// Trials and reverts under faults, and for jobs and the URL's pods.

#include "test/agent/releases/node_rig.h"
#include "test/support/samples.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(ReleaseNode, "time in which the runtime is down or hung does not count against a trial") {
  const bool hung = GENERATE(false, true);
  const Duration outage = GENERATE(as<Duration>(), 15s, 1h);
  Release({"one"});
  Release({"bad"}, 20s);
  if (hung) {
    runtime.fault = [&, ends = loop.Now() + outage](const FakeCall&) {
      return FakeFault{.delay = std::max<Duration>(ends - loop.Now(), 0s)};
    };
  }
  runtime.SetUp(hung);
  loop.RunFor(outage);
  runtime.SetUp(true);
  CHECK(Report().reverts_in > 38s);
  loop.RunFor(38s);
  CHECK(Report().state == ReleaseState::kCurrent);
  loop.RunFor(5s);
  CHECK(Report().state == ReleaseState::kRolledBack);
}

TEST_CASE_METHOD(ReleaseNode, "a slow runtime does not put off a revert for ever, and is asked only during a trial") {
  Release({"one"});
  Release({"bad"});
  runtime.fault = [](const FakeCall&) { return FakeFault{.delay = 5s}; };
  loop.RunFor(10min);
  CHECK(Starts() == "one bad one");
  runtime.fault = nullptr;
  const uint64_t calls = runtime.calls(Operation::kRuntimeStatus);
  loop.RunFor(1min);
  CHECK(runtime.calls(Operation::kRuntimeStatus) - calls <= 4);
}

TEST_CASE_METHOD(ReleaseNode,
                 "on CRI-O a revert runs the image that was Ready, though it has lost its tag and digest") {
  runtime.dialect = FakeDialect::kCrio;
  const std::string good = runtime.AddImage("app:1").id;
  Release({"one"});
  runtime.AddImage("app:1");
  Release({"bad"}, 2min);
  CHECK(Starts() == "one bad one");
  CHECK(runtime.FindAlive(Report().running->uid, "app")->image_id == good);
}

TEST_CASE("no one damaged or missing record keeps or brings back a bad release") {
  const bool by_config = GENERATE(false, true);
  const bool in_trial = GENERATE(false, true);
  const bool missing = GENERATE(false, true);
  size_t records = 1;
  for (size_t at = 0; at < records; ++at) {
    ReleaseNode node;
    node.Set(kConfigMap, "conf", "good");
    node.Release({"one", UsesEnv(kConfigMap, "conf"), "", kOnConfigChange});
    node.Set(kConfigMap, "conf", by_config ? std::optional("bad") : std::nullopt);
    if (!by_config) node.Release({"bad"}, 0s);
    node.loop.RunFor(in_trial ? 10s : 2min);
    node.Starts();
    records = node.disk->files.size();
    const std::string path = std::next(node.disk->files.begin(), static_cast<ptrdiff_t>(at))->first;
    // The second round takes the other copy, which must have been written again by then.
    std::string other = path;
    const size_t slash = other.find('/');
    other.find("-mirror/") == std::string::npos ? other.insert(slash, "-mirror") : other.erase(slash - 7, 7);
    CAPTURE(by_config, in_trial, missing, path);
    for (const std::string& victim : {path, other}) {
      node.Halt();
      if (node.disk->files.contains(victim) && !missing) node.disk->files[victim].pop_back();
      if (missing) node.disk->files.erase(victim);
      node.PowerCut(3min);
      const std::string starts = node.Starts();
      CHECK_THAT(starts, EndsWith("one:good"));
      if (!in_trial) CHECK(starts == "one:good");
      CHECK(node.IsReady());
    }
  }
  CHECK(records >= 7);
}

TEST_CASE_METHOD(ReleaseNode, "a damaged ledger does not let through an edit that waits") {
  Release({"one"});
  Release({"two", "", "hostname: blocked"});
  Halt();
  disk->files.lower_bound("releases/")->second.pop_back();
  Boot();
  loop.RunFor(1h);
  CHECK(Starts() == "one");
}

TEST_CASE_METHOD(ReleaseNode, "a revert never runs a job again") {
  struct Row {
    const char* why;
    TillPod earlier;
    const char* starts;
  };
  const Row row = GENERATE(values<Row>({
      {"done", {.command = "done", .spec = "restartPolicy: Never", .probe = ""}, "done bad"},
      {"done, with retries", {.command = "done", .spec = "restartPolicy: OnFailure"}, "done bad"},
      {"cut short", {.spec = "restartPolicy: Never"}, "one bad"},
      {"cut short, with retries", {.spec = "restartPolicy: OnFailure", .probe = ""}, "one bad"},
      {"a server", {.spec = "restartPolicy: OnFailure"}, "one bad one"},
      {"a server that may not restart",
       {.container = "restartPolicy: Never", .spec = "restartPolicy: OnFailure"},
       "one bad"},
  }));
  const bool after_another = GENERATE(false, true);
  CAPTURE(row.why, after_another);
  Release(row.earlier);
  if (after_another) Release({.command = "bad", .annotations = ""});
  Release({"bad"}, 1h);
  std::string starts = Starts();
  if (after_another) starts.erase(starts.find(" bad"), 4);
  CHECK(starts == row.starts);
  CHECK(events["NoTrial"] + events["Reverted"] == 1);
}

TEST_CASE_METHOD(ReleaseNode, "a job is run again by a rollback on request") {
  Release({.command = "done", .spec = "restartPolicy: Never", .probe = ""});
  Release({"bad"});
  CHECK(*loop.Await(releases->Rollback("default/till")) == 1);
  loop.RunFor(1min);
  PowerCut();
  CHECK(Starts() == "done bad done");
}

TEST_CASE_METHOD(ReleaseNode, "the URL's pods wait, are reverted and follow their config as a file's do") {
  source = Source::kHttp;
  Set(kConfigMap, "conf", "19");
  const TillPod good{"one", UsesEnv(kConfigMap, "conf"), "", kOnConfigChange};
  Release(good);
  Release({"two", "", "hostname: blocked"}, 1h);
  CHECK(Report().state == ReleaseState::kWaiting);
  Release({"bad"}, 2min);
  PowerCut();
  CHECK(Starts() == "one:19 bad one:19 one:19");
  CHECK(Report().state == ReleaseState::kRolledBack);
  CHECK(!loop.Await(releases->LoadEvidence("default/till")).empty());
  Release(good);
  Set(kConfigMap, "conf", "21");
  loop.RunFor(10s);
  CHECK(Starts() == "one:21");
  Write({});
  CHECK(runtime.sandboxes().empty());
  CHECK(releases->Names() == std::vector<std::string>{"default/till"});
}

TEST_CASE_METHOD(ReleaseNode, "the images of a revision are spared before its source has been heard") {
  Release({"one"});
  Halt();
  StartAgent();
  releases.emplace(
      ReleaseParts{
          loop, agent->checkpoints, recorder, agent->core.sink(), agent->core, agent->statuses, references, {}},
      0);
  CHECK(std::ranges::count(releases->ImagesToSpare(), "app:1") == 1);
}

TEST_CASE_METHOD(ReleaseNode, "the stored samples with kept data open whole") {
  Halt();
  for (const char* folder : {"releases", "kept-data"}) LoadSamples(*disk, folder);
  Set(kSecret, "key", "bad");
  Release({"one", UsesEnv(kSecret, "key"), "", kOnConfigChange});
  Boot();
  loop.RunFor(1h);
  CHECK(Starts() == "one:hunter2");
  CHECK(Report().state == ReleaseState::kRolledBack);
  CHECK(Report().revisions.at(1).changed_data == std::vector<std::string>{"Secret key"});
}

}  // namespace
}  // namespace podloop
