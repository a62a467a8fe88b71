#include "test/agent/loop/cluster_rig.h"

namespace podloop {
namespace {

std::string AppWith(std::string_view fields) {
  return fmt::format(R"("containers": [{{"name": "app", "image": "app:1"{}}}])", fields);
}

constexpr std::string_view kNewRestriction = R"(, "securityContext": {"sealed": true})";

}  // namespace

TEST_CASE_METHOD(ClusterRig, "a field from a newer API server is named in an event, or holds a new pod back") {
  const PodPtr harmless = Put("harmless", AppWith("") + R"(, "schedulingGroup": {"name": "g"})");
  const PodPtr restricted = Put("restricted", AppWith(kNewRestriction));
  UntilReady(harmless);
  loop.RunFor(1min);
  CHECK_THAT(events["UnknownField"], EndsWith(": spec.schedulingGroup"));
  CHECK(StatusOf(restricted)->message == "spec.containers[0].securityContext.sealed: is not known to podloop");
  CHECK(runtime.SandboxesOf(restricted->uid).empty());
}

TEST_CASE_METHOD(ClusterRig,
                 "a pod that runs with such a field keeps its restarts and probes, until its sandbox goes") {
  const std::string probe = R"(, "livenessProbe": {"tcpSocket": {"port": 80}, "failureThreshold": 1})";
  const PodPtr pod = Put("web", AppWith(probe));
  UntilReady(pod);
  Kill();
  Put("web", AppWith(probe + std::string(kNewRestriction)));
  Revive();
  loop.RunFor(5s);
  CHECK_THAT(events["UnsupportedField"], Contains("runs on"));
  Crash(pod);
  Until([&] { return App(pod).restart_count == 1 && IsReady(pod); });
  prober.passes = [&](const ProbeRequest&, ProbeKind, bool) { return starts.size() > 2; };
  Until([&] { return App(pod).restart_count == 2 && IsReady(pod); });

  runtime.KillSandbox(runtime.SandboxesOf(pod->uid).front()->id);
  loop.RunFor(1min);
  CHECK(StatusOf(pod)->reason == "UnsupportedField");
  CHECK(runtime.FindAlive(pod->uid, "app") == nullptr);
}

TEST_CASE_METHOD(ClusterRig, "a probe that podloop would get wrong kills nothing") {
  const PodPtr pod = Put("web", AppWith(""));
  UntilReady(pod);
  prober.passes = [](const ProbeRequest&, ProbeKind, bool) { return false; };
  const std::string probes = GENERATE(
      as<std::string>(), R"(, "livenessProbe": {"grpc": {"port": 80, "mode": "TLS"}})",
      R"(, "startupProbe": {"grpc": {"port": 80, "mode": "TLS"}}, "livenessProbe": {"tcpSocket": {"port": 80}})");
  Put("web", AppWith(probes));
  loop.RunFor(10min);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(ClusterRig, "a probe with such a field still decides whether the container is ready") {
  const PodPtr pod = Put("web", AppWith(""));
  UntilReady(pod);
  prober.passes = [](const ProbeRequest&, ProbeKind, bool) { return false; };
  const std::string kind = GENERATE(as<std::string>(), "readinessProbe", "startupProbe");
  Put("web", AppWith(fmt::format(R"(, "{}": {{"tcpSocket": {{"port": 80}}, "jitterSeconds": 1}})", kind)));
  loop.RunFor(5s);
  Crash(pod);
  loop.RunFor(10min);
  CHECK(App(pod).restart_count == 1);
  CHECK_FALSE(IsReady(pod));
  prober.passes = nullptr;
  UntilReady(pod);
}

TEST_CASE_METHOD(ClusterRig, "an ephemeral container with such a field is not started") {
  const PodPtr pod = Put("web", AppWith(""));
  UntilReady(pod);
  Put("web",
      AppWith("") +
          fmt::format(
              R"(, "ephemeralContainers": [{{"name": "a", "image": "app:1"{}}}, {{"name": "b", "image": "app:1"}}])",
              kNewRestriction));
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "start b"});
  CHECK(std::get<Waiting>(App(pod, "a").state).reason == "UnsupportedField");

  runtime.KillSandbox(runtime.SandboxesOf(pod->uid).front()->id);
  loop.RunFor(2min);
  CHECK(runtime.FindAlive(pod->uid, "app") != nullptr);
}

}  // namespace podloop
