// When an edit or a change of data reaches the loop.

#include "test/agent/releases/rig.h"
#include "test/support/catch.h"

namespace podloop {
namespace {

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

}  // namespace
}  // namespace podloop
