#include "agent/releases/ledger.h"
#include "test/agent/releases/rig.h"
#include "test/support/catch.h"
#include "test/support/samples.h"

namespace podloop {
namespace {

constexpr const char* kRevert = "podloop.io/revert-after: 60s";
constexpr const char* kFollowConfig = "podloop.io/restart-on-config-change: 'true'";
constexpr const char* kUsesKey = "env: [{name: A, valueFrom: {configMapKeyRef: {name: conf, key: a}}}]";

TEST_CASE_METHOD(ReleaseRig, "a first version goes straight through, and so does an edit with all it needs") {
  refusal = Cause{Reason::kOutOf, "no room", "cpu"};
  Write({"absent"});
  CHECK(agent->complete);
  refusal.reset();
  Write({"v2"});
  CHECK(Steps() == "+absent -absent +v2");
  CHECK(Report().state == ReleaseState::kCurrent);
  agent->releases.Remove(file->uid);
  loop.RunFor(1s);
  CHECK(steps.back() == "-v2");
  CHECK(Report().state == ReleaseState::kRemoved);
  CHECK(Report().revisions.size() == 2);
}

TEST_CASE_METHOD(ReleaseRig, "the old revision runs until the new one can start, across a power cut") {
  struct Row {
    std::string reason;
    WebPod edit;
    std::function<void()> spoil;
    std::function<void()> mend;
  };
  const Row rows[] = {
      {"ErrImagePull", {"new"}, [] {}, [&] { images["new"] = "id"; }},
      {"ErrImagePull", {"new"}, [] {}, [&] { pullable.insert("new"); }},
      {"ErrImagePull", {.image = "v2", .pull_policy = "Always"}, [] {}, [&] { pullable.insert("v2"); }},
      {"Pulling", {"new"}, [&] { registry_hangs = true; }, [&] { images["new"] = "id"; }},
      {"CreateContainerConfigError", {"v2", "", kUsesKey}, [] {}, [&] { conf = StringMap{{"a", "1"}}; }},
      {"CreateContainerConfigError",
       {"v2", "", kUsesKey},
       [&] { conf.emplace(); },
       [&] { conf = StringMap{{"a", "1"}}; }},
      {"FailedMount", {"v2"}, [&] { host_paths_exist = false; }, [&] { host_paths_exist = true; }},
      {"OutOfcpu", {"v2"}, [&] { refusal = Cause{Reason::kOutOf, "no room", "cpu"}; }, [&] { refusal.reset(); }},
      {"UnsupportedField",
       {.image = "v2", .spec = "volumes: [{name: far, fc: {wwids: [w]}}]"},
       [] {},
       [&] { Write({"v2"}); }},
  };
  const Row& row = rows[GENERATE(range(0, 9))];
  INFO(row.reason);
  RunReady({});
  row.spoil();
  Write(row.edit);
  loop.RunFor(10min);
  CHECK(Steps().empty());
  CHECK(Report().state == ReleaseState::kWaiting);
  CHECK(Name(Report().waits_for) == row.reason);
  CHECK(Report().wanted_revision == 2);
  PowerCut();
  loop.RunFor(2s);
  CHECK(Steps() == "+v1");
  CHECK(agent->complete);
  row.mend();
  loop.RunFor(3s);
  CHECK(Steps() == "+v1 -v1 +" + row.edit.image);
}

TEST_CASE_METHOD(ReleaseRig, "an edit made while the machine was off starts without the old revision") {
  RunReady({});
  file = WebPod{"v2"}.Make();
  runtime_up = false;
  PowerCut();
  loop.RunFor(1min);
  CHECK(!agent->complete);
  runtime_up = true;
  loop.RunFor(3s);
  CHECK(Steps() == "+v2");
  CHECK(agent->complete);
}

TEST_CASE_METHOD(ReleaseRig,
                 "a pod that went while the agent was down is retired, unless an invalid file may name it") {
  RunReady({});
  loop.RunFor(1s);
  source_in_doubt = GENERATE(true, false);
  agent.reset();
  agent = std::make_unique<Agent>(*this);
  agent->releases.Replace(Source::kFile, {}, /*complete=*/false);
  loop.RunFor(1s);
  CHECK(std::ranges::count(agent->releases.ImagesToSpare(), "v1") == (source_in_doubt ? 1 : 0));
}

TEST_CASE_METHOD(ReleaseRig, "the superseded UID that a source removes does not stop the old revision") {
  RunReady({});
  agent->releases.Put(WebPod{"absent"}.Make());
  agent->releases.Remove(file->uid);
  loop.RunFor(1min);
  CHECK(Steps().empty());
}

TEST_CASE_METHOD(ReleaseRig, "undoing an edit that waits does not restart an adopted pod") {
  agent->releases.Put(WithUid(*WebPod().Make(), PodUid("kubelets")));
  loop.RunFor(1s);
  Write({"absent"});
  Write({});
  CHECK(Steps() == "+v1");
  CHECK(Report().state == ReleaseState::kCurrent);
  PowerCut();
  CHECK(agent->Current()->uid.value == "kubelets");
}

TEST_CASE_METHOD(ReleaseRig, "the URL's pod keeps its explicit UID from a file's, also over a power cut") {
  auto served = std::make_shared<Pod>(*WebPod{.image = "v2", .metadata = "uid: fixed"}.Make());
  served->source = Source::kHttp;
  agent->releases.Replace(Source::kHttp, {served}, true);
  loop.RunFor(1s);
  SetReady();
  Write({.metadata = "uid: fixed"});
  loop.RunFor(1min);
  CHECK(Steps() == "+v2");
  CHECK(Name(Report().waits_for) == "UidInUse");
  PowerCut();
  CHECK(agent->complete);
  agent->releases.Replace(Source::kHttp, {served}, true);
  loop.RunFor(1min);
  CHECK(Steps() == "+v2");
  agent->releases.Replace(Source::kHttp, {}, true);
  loop.RunFor(3s);
  CHECK(Steps() == "+v2 -v2 +v1");
}

TEST_CASE_METHOD(ReleaseRig, "an edit waits for the ConfigMap of a volume only if a container mounts it") {
  const std::string volume = "volumes: [{name: conf, configMap: {name: conf, items: [{key: a, path: a}]}}]";
  RunReady({});
  Write({.image = "v2", .spec = volume});
  Write({.image = "v3", .container = "volumeMounts: [{name: conf, mountPath: /conf}]", .spec = volume});
  CHECK(Steps() == "-v1 +v2");
  conf = StringMap{{"a", "1"}};
  agent->releases.Resync(file->uid);
  loop.RunFor(20ms);
  CHECK(Steps() == "-v1 +v2 -v2 +v3");
}

TEST_CASE_METHOD(ReleaseRig, "an edit under an explicit UID replaces the pod, once the old one has gone") {
  RunReady({.metadata = "uid: fixed"});
  Write({.metadata = "uid: fixed, labels: {only: labels}"});
  CHECK(Steps().empty());
  CHECK(agent->Current()->labels.contains("only"));
  file = WebPod{.container = "args: [new]", .metadata = "uid: fixed"}.Make();
  PowerCut();
  CHECK(Steps() == "+v1 -v1 +v1");
  agent->slow_stops = true;
  steps.clear();
  Write({.container = "args: [newer]", .metadata = "uid: fixed"});
  loop.RunFor(30s);
  CHECK(Steps() == "-v1");
  agent->FinishStopping();
  loop.RunFor(2s);
  CHECK(agent->Current()->spec.containers[0].args.at(0) == "newer");
}

TEST_CASE_METHOD(ReleaseRig, "a revision that is not Ready in time is reverted once and for good") {
  RunReady({});
  Write({"v2", kRevert});
  CHECK_THAT(agent->stored_when_given.begin()->second, Contains("trialLeft"));
  SetReady(false);
  loop.RunFor(59s);
  CHECK(Steps() == "-v1 +v2");
  CHECK(Report().reverts_in > 0s);
  loop.RunFor(2s);
  CHECK(Steps() == "-v1 +v2 -v2 +v1");
  CHECK_THAT(agent->stored_when_given.begin()->second, Contains("\"reverted\":true"));
  CHECK_THAT(Report().revisions.at(1).rejection, Contains("1m0s") && Contains("container app"));
  MetricsWriter writer;
  agent->releases.WriteMetrics(writer);
  CHECK_THAT(writer.Take(), Contains("podloop_release_reverts_total 1\n"));

  PowerCut();
  loop.RunFor(1h);
  CHECK(Steps() == "+v1");
  CHECK(Report().state == ReleaseState::kRolledBack);
  CHECK(Report().wanted_revision == 2);
  Write({});
  CHECK(Report().state == ReleaseState::kCurrent);
  Write({"v2", kRevert});
  CHECK(Steps() == "+v1 -v1 +v2");
}

TEST_CASE_METHOD(ReleaseRig, "a trial runs out even if the power keeps failing, whatever the wall clock does") {
  RunReady({});
  Write({"v2", kRevert});
  for (int cuts = 0; agent->Current()->spec.containers[0].image == "v2"; ++cuts) {
    REQUIRE(cuts <= 11);
    loop.StepWallClock(-24h);
    PowerCut();
    loop.RunFor(1s);
  }
  CHECK(Report().state == ReleaseState::kRolledBack);
}

TEST_CASE_METHOD(ReleaseRig, "what passes a trial") {
  struct Row {
    const char* why;
    bool probed;
    Duration ready_for;
    Phase ends;
    bool passes;
  };
  const Row row = GENERATE(values<Row>({
      {"a probe that passes once", true, 0s, Phase::kRunning, true},
      {"no probe, and a crash at once", false, 1s, Phase::kRunning, false},
      {"no probe, and a steady run", false, 6s, Phase::kRunning, true},
      {"a job that succeeds", false, 1s, Phase::kSucceeded, true},
      {"a job that fails", false, 1s, Phase::kFailed, false},
  }));
  INFO(row.why);
  RunReady({});
  Write(row.probed ? WebPod{"v2", kRevert} : WebPod{"v2", kRevert, ""});
  SetReady();
  loop.RunFor(row.ready_for);
  SetReady(false, row.ends);
  loop.RunFor(1h);
  CHECK(Report().running_revision == (row.passes ? 2 : 1));
  CHECK(Report().revisions.at(1).WasReady() == row.passes);
}

TEST_CASE_METHOD(ReleaseRig, "a trial needs a revision to go back to, and begins once the old one has stopped") {
  Write({"v1", kRevert});
  loop.RunFor(1h);
  SetReady();
  agent->slow_stops = true;
  Write({"v2", kRevert});
  loop.RunFor(5min);
  agent->FinishStopping();
  loop.RunFor(59s);
  CHECK(Steps() == "+v1 -v1 +v2");
  loop.RunFor(2s);
  CHECK(steps.back() == "+v1");
}

TEST_CASE_METHOD(ReleaseRig, "a full disk holds back a trial, but not a revert") {
  RunReady({});
  disk->full = true;
  Write({"v2", kRevert});
  loop.RunFor(5min);
  CHECK(Name(Report().waits_for) == "StateDiskFailed");
  disk->full = false;
  loop.RunFor(15s);
  disk->full = true;
  loop.RunFor(2min);
  CHECK(Steps() == "-v1 +v2 -v2 +v1");
}

TEST_CASE_METHOD(ReleaseRig, "rollback runs the last Ready revision until the file changes") {
  RunReady({});
  CHECK(loop.Await(agent->releases.Rollback(kName)).Is(Code::kInvalid));
  CHECK(loop.Await(agent->releases.Rollback("default/other")).Is(Code::kNotFound));
  RunReady({"v2"});
  CHECK(*loop.Await(agent->releases.Rollback(kName)) == 1);
  CHECK(*loop.Await(agent->releases.Rollback(kName)) == 1);
  CHECK(Steps() == "-v2 +v1");
  PowerCut();
  Write({"v3", kRevert});
  loop.RunFor(2min);
  CHECK(Steps() == "+v1 -v1 +v3 -v3 +v1");
  CHECK((*loop.Await(agent->releases.LoadRevision(kName, 2)))->spec.containers[0].image == "v2");
}

TEST_CASE_METHOD(ReleaseRig, "a rollback that cannot be stored goes ahead, but is not acknowledged") {
  RunReady({});
  RunReady({"v2"});
  disk->full = true;
  const auto rolled = loop.Await(agent->releases.Rollback(kName));
  REQUIRE_FALSE(rolled);
  CHECK_THAT(rolled.error().message, Contains("would not outlast a restart") && Contains("no space left"));
  CHECK(Steps() == "-v2 +v1");
}

TEST_CASE_METHOD(ReleaseRig, "a rollback runs the image that was Ready, though its tag has moved") {
  RunReady({});
  images["v1"] = "broken";
  Write({"v1", kRevert});
  CHECK(agent->releases.ImagesToSpare() == std::vector<std::string>{"id1", "v1"});
  loop.RunFor(2min);
  CHECK(steps.back() == "+id1");
  PowerCut();
  CHECK(Steps() == "+id1");
}

TEST_CASE_METHOD(ReleaseRig, "a lost manifest is passed over") {
  RunReady({});
  RunReady({"v2"});
  Write({"v3", kRevert});
  REQUIRE(std::erase_if(disk->files, [](const auto& entry) { return entry.first.find("web_2") != std::string::npos; }));
  loop.RunFor(2min);
  CHECK(steps.back() == "+v1");
}

TEST_CASE_METHOD(ReleaseRig,
                 "a first revision is written once, mirrored if it is Ready, and not again at a new start") {
  const bool gets_ready = GENERATE(true, false);
  const int copies = gets_ready ? 2 : 1;
  Write({});
  loop.RunFor(1min);
  SetReady(gets_ready);
  loop.RunFor(1s);
  CHECK(disk->writes == copies);
  PowerCut();
  loop.RunFor(1min);
  CHECK(disk->writes == copies);
  file = WebPod{"absent"}.Make();
  PowerCut();
  CHECK(Steps() == "+v1");
}

TEST_CASE_METHOD(ReleaseRig, "a revision can be gone back to after the pod was removed and the power cut") {
  RunReady({});
  agent->releases.Remove(file->uid);
  loop.RunFor(1s);
  file = WebPod{"v2", kRevert}.Make();
  PowerCut();
  loop.RunFor(2min);
  CHECK(Steps() == "+v2 -v2 +v1");
}

TEST_CASE_METHOD(ReleaseRig, "the history is bounded, keeps the last Ready revision, and is not written when idle") {
  RunReady({});
  for (int edit = 0; edit < 30; ++edit) Write({"v2", fmt::format("edit: '{}'", edit)});
  CHECK(Report().revisions.size() == kMostRevisions);
  // The ledger and the one Ready manifest are mirrored.
  CHECK(disk->files.size() == kMostRevisions + 2);
  CHECK(*loop.Await(agent->releases.Rollback(kName)) == 1);
  SetReady();
  const int writes = disk->writes;
  loop.RunFor(24h);
  CHECK(disk->writes == writes);
}

TEST_CASE_METHOD(ReleaseRig, "only so many removed pods are remembered") {
  for (int number = 0; number < 120; ++number) {
    auto pod = std::make_shared<Pod>(*WebPod().Make());
    pod->manifest_name = pod->uid.value = std::to_string(number);
    agent->releases.Replace(Source::kFile, {pod}, true);
    loop.RunFor(1s);
  }
  CHECK(agent->releases.Names().size() == 101);
  CHECK(!agent->releases.Report("default/0"));
  CHECK(disk->files.size() == 2 * 100);
}

TEST_CASE_METHOD(ReleaseRig, "a change of data restarts a pod that asks for it, unless it could not start again") {
  const bool asks = GENERATE(true, false);
  const auto change = [&](std::optional<StringMap> value) {
    conf = std::move(value);
    agent->releases.DataChanged("default", {DataKind::kConfigMap, "conf"});
    loop.RunFor(1s);
  };
  RunReady({"v1", asks ? kFollowConfig : "", kUsesKey});
  change(StringMap{{"a", "1"}});
  change(std::nullopt);
  change(StringMap{{"b", "1"}});
  change(StringMap{{"a", "1"}});
  CHECK(Steps().empty());
  change(StringMap{{"a", "2"}});
  CHECK(Steps() == (asks ? "restart" : ""));
  PowerCut();
  CHECK(Steps() == "+v1");
  conf = StringMap{{"a", "3"}};
  PowerCut();
  CHECK(Steps() == (asks ? "+v1 restart" : "+v1"));
}

TEST_CASE_METHOD(ReleaseRig, "data changes reach a revision that the file no longer holds") {
  RunReady({"v1", "", kUsesKey});
  Write({"absent"});
  agent->releases.DataChanged("default", {DataKind::kConfigMap, "conf"});
  agent->releases.DataChanged("other", {DataKind::kConfigMap, "conf"});
  CHECK(agent->resyncs == 1);
}

TEST_CASE_METHOD(ReleaseRig, "the stored samples open whole") {
  for (const char* folder : {"releases", "revisions", "evidence"}) LoadSamples(*disk, folder);
  file = WebPod{"v2", kRevert}.Make();
  PowerCut();
  CHECK(Steps() == "+v1");
  const ReleaseReport report = Report();
  CHECK(report.state == ReleaseState::kRolledBack);
  CHECK(report.revisions.at(0).image_ids.at("app") == "id1");
  CHECK(report.revisions.at(1).reverted);
  const ExitEvidence evidence = loop.Await(agent->releases.LoadEvidence(kName)).at(0);
  CHECK(evidence.revision == 2);
  CHECK(evidence.exit_code == 3);
  CHECK(evidence.log == "last words of sample");
}

TEST_CASE_METHOD(ReleaseRig, "a first-format ledger's config restarts a pod only if the data has changed") {
  const std::string value = GENERATE("1", "2");
  file = WebPod{"v1", kFollowConfig, kUsesKey}.Make();
  const json::object revision{{"number", 1}, {"hash", file->manifest_hash}, {"readyAt", "2026-01-01T00:00:00.000Z"}};
  agent->checkpoints.Save({"releases", 1}, kName,
                          json::object{{"revisions", json::array{revision}},
                                       {"running", 1},
                                       {"config", fmt::format("{:016x}", Fingerprint(R"([[{"a":"1"},{}]])"))},
                                       {"manifest", StorePod(*file)}});
  loop.RunFor(1s);
  conf = StringMap{{"a", value}};
  PowerCut();
  CHECK(Steps() == (value == "1" ? "+v1" : "+v1 restart"));
}

}  // namespace
}  // namespace podloop
