// The loop's part in running the pods of apps.

#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

PodPtr PodOfApp(const std::string& name, std::string_view spec = "", std::string_view container = "") {
  auto pod = std::make_shared<Pod>(
      *SpecPod(name, fmt::format("containers: [{{name: app, image: 'app:1', {}}}], {}", container, spec)));
  pod->source = Source::kApp;
  pod->name = name;
  pod->annotations["kubernetes.io/config.source"] = "app";
  return pod;
}

constexpr const char* kMostOfTheCpu = "resources: {requests: {cpu: 3}}";

struct AppRig : Rig {
  AppRig() {
    sources.insert(Source::kApp);
    Start();
  }
  void Deploy(std::vector<PodPtr> pods, Duration then = 10s) {
    agent->core.sink().Replace(Source::kApp, std::move(pods), /*complete=*/true);
    loop.RunFor(then);
  }
};

}  // namespace

TEST_CASE_METHOD(AppRig, "an app's pod and its folder are left alone until apps are heard, and with no apps folder") {
  const PodPtr pod = PodOfApp("web");
  Deploy({pod});
  const bool configured = GENERATE(true, false);
  if (!configured) sources.erase(Source::kApp);
  RestartAgent();
  loop.RunFor(1h);
  CHECK((story == Story{"start app"} && host.folders.contains(pod->uid)));
  CHECK(agent->core.Leftovers().size() == 1);
  if (!configured) return;
  Deploy({});
  CHECK((story == Story{"start app", "stop app"} && host.folders.empty()));
}

TEST_CASE_METHOD(AppRig, "a bare folder may be an app's until apps are heard") {
  host.folders[PodUid("456")];
  RestartAgent();
  loop.RunFor(1h);
  CHECK(host.folders.size() == 1);
  Deploy({});
  CHECK(host.folders.empty());
}

TEST_CASE_METHOD(AppRig, "an app's pod preempts only by its priority, and its victim returns when there is room") {
  const std::string rival = GENERATE("app", "critical app", "manifest");
  INFO(rival);
  const PodPtr first = PodOfApp("first", "", kMostOfTheCpu);
  Deploy({first});
  PodPtr second = PodOfApp("second", rival == "app" ? "priority: 1000" : "priorityClassName: system-cluster-critical",
                           kMostOfTheCpu);
  if (rival == "manifest") {
    second = SpecPod("second", fmt::format("containers: [{{name: app, image: i, {}}}]", kMostOfTheCpu));
    Want({second});
  } else {
    Deploy({first, second});
  }
  loop.RunFor(10min);
  CHECK(IsReady(first) == (rival == "app"));
  CHECK(IsReady(second) == (rival != "app"));
  Want({});
  Deploy({first});
  CHECK(IsReady(first));
}

TEST_CASE_METHOD(AppRig, "an evicted app's pod returns once the pressure is over") {
  const PodPtr pod = PodOfApp("web");
  Deploy({pod});
  facts.pressure.disk = true;
  loop.Await(agent->core.Evict(pod->uid, {Reason::kEvicted, "Too much. "}, 1s, 10s));
  loop.RunFor(1h);
  CHECK(story == Story{"start app", "stop app"});
  facts.pressure.disk = false;
  agent->core.RetryRefused();
  UntilReady(pod, 2s);
}

TEST_CASE_METHOD(AppRig, "a Job's pod that has ended runs no more, even if it is wanted again while being removed") {
  const PodPtr pod = PodOfApp("job", GENERATE("restartPolicy: Never", "restartPolicy: OnFailure"));
  Deploy({pod});
  Crash(pod, 0);
  UntilPhase(pod, Phase::kSucceeded);
  CHECK(loop.Await(agent->core.Restart(pod->uid, "asked")).Is(Code::kInvalid));

  runtime.latency = 1s;
  Deploy({}, 500ms);
  if (GENERATE(false, true)) RestartAgent();
  Deploy({pod}, 1min);
  Reboot();
  Start();
  Deploy({pod}, 1h);
  CHECK(StatusOf(pod)->phase == Phase::kSucceeded);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(AppRig, "a Job's pod that has failed is not restarted beside the Job's own retry") {
  const PodPtr pod = PodOfApp("job", "restartPolicy: Never");
  Deploy({pod});
  Crash(pod, 1);
  UntilPhase(pod, Phase::kFailed);
  CHECK(loop.Await(agent->core.Restart(pod->uid, "asked")).Is(Code::kInvalid));
}

TEST_CASE_METHOD(AppRig, "the stop of an app's pod belongs to its UID") {
  const PodPtr old = PodOfApp("db-0"), next = PodOfApp("db-0", "hostname: next");
  Deploy({old});
  REQUIRE(loop.Await(agent->core.Stop(old->uid)));
  RestartAgent();
  Deploy({old});
  CHECK(agent->core.Find(old->uid)->IsStopped());
  Deploy({next});
  CHECK(IsReady(next));
}

}  // namespace podloop
