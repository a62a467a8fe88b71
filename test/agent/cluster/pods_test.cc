#include "test/support/pods/pods.h"

#include <malloc.h>

#include "agent/cluster/node/event_writer.h"
#include "agent/cluster/pods/cluster_pods.h"
#include "agent/cluster/pods/status_patch.h"
#include "test/agent/cluster/rig.h"

namespace podloop {
namespace {

using Fault = FakeApi::Fault;

struct PodsRig : ApiRig {
  void Boot(bool autonomy = false) {
    pods.reset();
    core.pods.clear();
    while (!statuses.entries().empty()) statuses.Remove(PodUid(statuses.entries().begin()->first));
    pods.emplace(ClusterPods::Parts{api, "node", core, statuses, core, autonomy ? &checkpoints : nullptr});
    pods->NodeHeard("node-uid");
    loop.RunFor(1s);
  }
  PodPtr Add(const std::string& name, const std::string& spec = "") {
    fake.CreatePod(PodObject(name, spec), "node");
    loop.RunFor(1s);
    return core.Named(name);
  }
  void Report(const PodPtr& pod, PodStatus status) {
    statuses.SetPodStatus(pod, std::move(status));
    loop.RunFor(1s);
  }
  void Edit(const std::string& name, std::string_view patch) {
    fake.Patch({"pods", "default", name}, Yaml(patch));
    loop.RunFor(1s);
  }
  PodStatus Stored(const std::string& name) const { return DecodePodStatus(fake.FindPod(name)["status"]); }

  std::optional<ClusterPods> pods;
};

PodPtr StaticWeb(const std::string& image = "web:1") {
  return PodFromYaml("{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: '" +
                     image + "'}]}}");
}

}  // namespace

TEST_CASE_METHOD(PodsRig, "one request lists this node's pods, however many") {
  for (int i = 0; i < 60; ++i) fake.CreatePod(PodObject("p" + std::to_string(i)), "node");
  fake.CreatePod(PodObject("elsewhere"), "other");
  Boot();
  CHECK(fake.served["GET pods"] == 1);
  CHECK(core.pods.size() == 60);
  CHECK(core.replaces == 1);
  CHECK(core.complete);
}

TEST_CASE_METHOD(PodsRig, "a list that fails, or that is not a list, is not an empty one") {
  fake.CreatePod(PodObject("web"), "node");
  ApiReply reply = GENERATE(ApiReply{500, "{}"}, ApiReply{403, ""}, ApiReply{200, "{}"}, ApiReply{200, "<html>"},
                            ApiReply{200, R"({"kind":"PodList","metadata":{"resourceVersion":"1"},"items":[)"});
  fake.intercept = [&](const ApiRequest&) { return reply; };
  Boot();
  loop.RunFor(10min);
  CHECK(core.replaces == 0);
  CHECK(fake.served["GET pods"] < 50);
  fake.intercept = nullptr;
  CHECK(loop.RunUntil([&] { return core.Named("web") != nullptr; }, 1min));
}

TEST_CASE_METHOD(PodsRig, "a lagging cache cannot hide a running pod from the first list") {
  fake.FreezeCache();
  fake.CreatePod(PodObject("web"), "node");
  Boot();
  CHECK(core.Named("web"));
  CHECK(core.puts == 0);
}

TEST_CASE_METHOD(PodsRig, "the watch catches up after every kind of break") {
  Boot();
  const PodPtr kept = Add("kept");
  Add("doomed");
  int lists = 1;
  SECTION("a clean end, with bookmarks carrying the version past other nodes' changes") {
    for (int i = 0; i < 300; ++i) {
      fake.CreatePod(PodObject("far" + std::to_string(i)), "other");
      loop.RunFor(5s);
    }
    CHECK(fake.served["WATCH pods"] > 1);
  }
  SECTION("410") {
    fake.store.Compact();
    lists = 2;
  }
  SECTION("a connection that is silently dead") { fake.DeadenWatches(); }
  SECTION("429") {
    fake.fault = Failing("GET", Fault::kThrottled, 3);
    api.Reconnect();
  }
  SECTION("an outage") {
    fake.SetDown(true);
    loop.RunFor(1h);
    CHECK_FALSE(api.connected());
    fake.SetDown(false);
    lists = 2;
  }
  fake.DeletePod("doomed", 0s);
  fake.CreatePod(PodObject("new"), "node");
  CHECK(loop.RunUntil([&] { return core.Named("new") && !core.Named("doomed"); }, 2min));
  CHECK(core.Named("kept") == kept);
  CHECK(core.replaces == lists);
  CHECK(api.connected());
}

TEST_CASE_METHOD(PodsRig, "only what the sync loop acts on makes a new pod") {
  Boot();
  const PodPtr pod = Add("web");
  Report(pod, StatusIn(Phase::kRunning, true));
  CHECK(Stored("web").IsReady());
  CHECK(core.Named("web") == pod);
  CHECK(fake.served["PATCH pods/status"] == 1);
  CHECK(fake.served["GET pods"] == 1);

  Edit("web", GENERATE("metadata: {labels: {a: b}}", "spec: {activeDeadlineSeconds: 5}", "status: {phase: Failed}",
                       "status: {conditions: [{type: example.test/gate, status: 'True'}]}"));
  CHECK(core.Named("web") != pod);
}

TEST_CASE_METHOD(PodsRig, "a patch keeps others' conditions and clears what no longer holds") {
  Boot();
  const PodPtr pod = Add("web");
  Report(pod, {.message = "starting",
               .conditions = {{"Ready", "False", "ContainersNotReady", "app"}, {"Initialized", "True"}},
               .pod_ips = {"10.0.0.1", "fd00::1"}});
  fake.DeadenWatches();
  Edit("web", "status: {conditions: [{type: example.test/gate, status: 'True'}]}");
  PodStatus next = StatusIn(Phase::kRunning, true);
  next.pod_ips = {"10.0.0.2"};
  Report(pod, next);

  const PodStatus stored = Stored("web");
  CHECK(stored.pod_ips == next.pod_ips);
  CHECK(stored.message.empty());
  CHECK(stored.FindCondition("Ready")->reason.empty());
  CHECK(stored.FindCondition("example.test/gate"));
  CHECK_FALSE(stored.FindCondition("Initialized"));
}

TEST_CASE_METHOD(PodsRig, "readiness that the node controller took away is put back") {
  Boot();
  Report(Add("web"), StatusIn(Phase::kRunning, true));
  Edit("web", "status: {conditions: [{type: Ready, status: 'False'}]}");
  CHECK(Stored("web").IsReady());
}

TEST_CASE_METHOD(PodsRig, "a status gets through whatever befalls its patch") {
  Boot();
  const PodPtr pod = Add("web");
  fake.fault = Failing(
      "PATCH", GENERATE(Fault::kRefused, Fault::kHang, Fault::kReplyLost, Fault::kThrottled, Fault::kForbidden), 3);
  Report(pod, StatusIn(Phase::kRunning));
  Report(pod, StatusIn(Phase::kRunning, true));
  loop.RunFor(5min);
  CHECK(Stored("web").IsReady());
  CHECK(pods->status_backlog() == 0);
  CHECK(api.last_error().empty());
}

TEST_CASE_METHOD(PodsRig, "a refusal is reported, backs off, and holds up no other pod") {
  Boot();
  int attempts = 0;
  fake.fault = [&](const ApiRequest& request) {
    return request.path.ends_with("/bad/status") && ++attempts > 0 ? Fault::kForbidden : Fault::kNone;
  };
  Report(Add("bad"), StatusIn(Phase::kRunning));
  Report(Add("good"), StatusIn(Phase::kRunning));
  CHECK(Stored("good").phase == Phase::kRunning);
  loop.RunFor(10min);
  CHECK((attempts > 10 && attempts < 50));
  CHECK_THAT(api.last_error(), Contains("bad/status") && Contains("403"));
  fake.DeletePod("bad", 0s);
  loop.RunFor(3min);
  CHECK(api.last_error().empty());
  CHECK(pods->status_backlog() == 0);
}

TEST_CASE_METHOD(PodsRig, "a deleted pod's object goes only when it has ended and been released") {
  Boot();
  Report(Add("web"), StatusIn(Phase::kRunning));
  fake.DeletePod("web");
  loop.RunFor(1min);
  const PodPtr pod = core.Named("web");
  REQUIRE(pod->IsBeingDeleted());
  Report(pod, StatusIn(Phase::kSucceeded));
  CHECK(Stored("web").phase == Phase::kSucceeded);
  statuses.SetFinished(pod->uid, true);
  loop.RunFor(1s);
  CHECK_FALSE(fake.FindPod("web"));
  CHECK(core.pods.empty());
}

TEST_CASE_METHOD(PodsRig, "a pod's end is told only when it has given its claims back") {
  Boot();
  const PodPtr pod = Add("web");
  Report(pod, StatusIn(Phase::kRunning, true));
  statuses.SetHolding(pod->uid, true);
  Report(pod, StatusIn(Phase::kSucceeded));
  CHECK(Stored("web").phase == Phase::kRunning);
  CHECK_FALSE(Stored("web").IsReady());
  statuses.SetHolding(pod->uid, false);
  loop.RunFor(1s);
  CHECK(Stored("web").phase == Phase::kSucceeded);
}

TEST_CASE_METHOD(PodsRig, "neither a status nor the final delete reaches a namesake") {
  Boot();
  const PodPtr old = Add("web");
  fake.DeletePod("web");
  const bool status_was_sent = GENERATE(false, true);
  Report(old, StatusIn(status_was_sent ? Phase::kFailed : Phase::kRunning));
  fake.DeadenWatches();
  fake.DeletePod("web", 0s);
  const std::string uid = fake.CreatePod(PodObject("web"), "node");

  Report(old, StatusIn(Phase::kFailed));
  statuses.SetFinished(old->uid, true);
  loop.RunFor(5min);
  CHECK(fake.served["DELETE pods"] == (status_was_sent ? 1 : 0));
  CHECK(fake.FindPod("web")["metadata"]["uid"].Text() == uid);
  CHECK(Stored("web").phase == Phase::kPending);
  CHECK(core.Named("web")->uid.value == uid);
  CHECK(pods->status_backlog() == 0);
}

TEST_CASE("a merge leaves alone what is not the node's to change") {
  const PodCondition disruption{"DisruptionTarget", "True", "TerminationByKubelet"};
  CHECK(MergeStatus({}, {.phase = Phase::kRunning, .conditions = {disruption}}).conditions.empty());
  CHECK(MergeStatus({}, {.phase = Phase::kFailed, .conditions = {disruption}}).conditions.size() == 1);
  const PodStatus merged = MergeStatus({.phase = Phase::kFailed, .qos = Qos::kGuaranteed, .observed_generation = 3},
                                       StatusIn(Phase::kRunning, true));
  CHECK((merged.phase == Phase::kFailed && merged.qos == Qos::kGuaranteed && merged.observed_generation == 3));
  CHECK_FALSE(merged.IsReady());
}

TEST_CASE_METHOD(PodsRig, "a mirror follows its static pod, and is never run") {
  Boot();
  const PodPtr pod = StaticWeb();
  Report(pod, StatusIn(Phase::kRunning, true));
  const auto metadata = [&] { return fake.FindPod("web-node")["metadata"]; };
  const std::string first = metadata()["uid"].String();
  CHECK(metadata()["annotations"][kMirrorAnnotation].Text() == pod->uid.value);
  CHECK(JsonView(metadata()["ownerReferences"].Items().at(0))["uid"].Text() == "node-uid");
  CHECK(Stored("web-node").IsReady());

  SECTION("deleted") { fake.DeletePod("web-node"); }
  SECTION("edited") {
    statuses.Remove(pod->uid);
    Report(StaticWeb("web:2"), StatusIn(Phase::kRunning, true));
  }
  SECTION("run again after it ended") {
    Report(pod, StatusIn(Phase::kFailed));
    Report(pod, StatusIn(Phase::kRunning, true));
  }
  loop.RunFor(1s);
  CHECK(metadata()["uid"].Text() != first);
  CHECK(Stored("web-node").IsReady());
  CHECK(fake.served["POST pods"] == 2);
  CHECK(core.pods.empty());

  statuses.Remove(PodUid(statuses.entries().begin()->first));
  loop.RunFor(15s);
  CHECK_FALSE(fake.FindPod("web-node"));
}

TEST_CASE_METHOD(PodsRig, "after a restart a mirror stays while its pod may still turn up") {
  Boot();
  Report(StaticWeb(), StatusIn(Phase::kRunning));
  core.leftovers = {{.uid = StaticWeb()->uid}};
  Boot();
  loop.RunFor(1min);
  CHECK(fake.FindPod("web-node"));
  core.leftovers.clear();
  loop.RunFor(15s);
  CHECK_FALSE(fake.FindPod("web-node"));
}

TEST_CASE("a mirror names no local ConfigMap or Secret") {
  const PodPtr pod = PodFromYaml(R"({apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {
      imagePullSecrets: [{name: private}], volumes: [{name: v, secret: {secretName: private}}],
      containers: [{name: app, image: app, envFrom: [{configMapRef: {name: private}}], env: [{name: PLAIN, value: x},
                    {name: KEY, valueFrom: {secretKeyRef: {name: private, key: k}}}]}]}})");
  CHECK_THAT(json::serialize(MirrorOf(*pod, "node", "uid")), !Contains("private") && Contains("PLAIN"));
}

TEST_CASE_METHOD(PodsRig, "the local copy runs after ten seconds without a server, and yields to it") {
  Boot(/*autonomy=*/true);
  Add("till");
  Add("moved");
  Add("leaving");
  const PodPtr once = Add("once");
  fake.DeletePod("leaving");
  loop.RunFor(1s);
  fake.SetDown(true);
  Report(once, StatusIn(Phase::kSucceeded));

  Boot(/*autonomy=*/true);
  CHECK(core.pods.empty());
  loop.RunFor(10s);
  CHECK((core.Named("till") && core.Named("moved") && !core.Named("leaving") && !core.complete));
  CHECK(core.Named("once")->api_status->phase == Phase::kSucceeded);
  CHECK(pods->running_offline_copy());

  fake.DeletePod("moved", 0s);
  fake.SetDown(false);
  loop.RunFor(1min);
  CHECK((core.Named("till") && !core.Named("moved") && core.complete));
  CHECK(core.Named("once")->api_status->phase == Phase::kSucceeded);
  CHECK(disk->files.size() == 2);
}

TEST_CASE_METHOD(PodsRig, "nothing is stored without offline autonomy") {
  Boot();
  Report(Add("web"), StatusIn(Phase::kRunning));
  CHECK(disk->writes == 0);
}

TEST_CASE_METHOD(PodsRig, "a day without the API server costs no memory and few attempts") {
  Recorder recorder;
  const EventWriter events(api, "node", recorder);
  Boot();
  for (int i = 0; i < 20; ++i) Add("p" + std::to_string(i));
  int attempts = 0;
  fake.fault = [&](const ApiRequest&) { return ++attempts, Fault::kRefused; };
  api.Reconnect();
  int turn = 0;
  const auto churn = [&](Duration length) {
    for (const TimePoint end = loop.Now() + length; loop.Now() < end; loop.RunFor(2min)) {
      ++turn;
      for (const auto& [uid, pod] : core.pods) {
        statuses.SetPodStatus(pod, StatusIn(Phase::kRunning, turn % 2 == 0));
        recorder.Send(pod.get(), {Event::Kind::kWarning, "Reason" + std::to_string(turn), "failed"});
      }
    }
  };
  churn(4h);
  const size_t settled = mallinfo2().uordblks;
  churn(20h);
  CHECK(mallinfo2().uordblks < settled + (32 << 10));
  CHECK(events.queued() == EventWriter::kMaxQueued);
  CHECK(pods->status_backlog() == 20);
  CHECK(attempts < 24 * 3600 / 4);

  fake.fault = nullptr;
  loop.RunFor(1min);
  CHECK(fake.served["PATCH pods/status"] == 20);
  CHECK(events.queued() == 0);
}

TEST_CASE_METHOD(ApiRig, "requests keep to the rate limit, and heartbeats are exempt") {
  ApiServer slow(loop, fake, RateLimit::PerSecond(2, 3));
  const auto time_of = [&](ApiServer::Traffic traffic) {
    const TimePoint start = loop.Now();
    for (int i = 0; i < 13; ++i) REQUIRE(loop.Await(slow.Get("/api/v1/pods", traffic)));
    return std::chrono::round<Seconds>(loop.Now() - start);
  };
  CHECK(time_of(ApiServer::Traffic::kMain) == 5s);
  CHECK(time_of(ApiServer::Traffic::kHeartbeat) == 0s);
}

}  // namespace podloop
