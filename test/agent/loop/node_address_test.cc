#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(Rig, "a host-network pod outlives a change of the node's address, even in the middle of a probe") {
  sources.insert(Source::kApi);
  facts.ips = {"10.0.0.1"};
  std::string held = "10.0.0.1";
  TimePoint answered;
  prober.passes = [&](const ProbeRequest& request, ProbeKind, bool) {
    answered = loop.Now();
    return request.pod_ip == held || request.pod_ip == "127.0.0.1";
  };
  const PodPtr pod = SpecPod("web", R"(hostNetwork: true, containers: [{name: app, image: 'app:1',
      livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 1}}])");
  Run(pod);
  loop.RunFor(5s);
  // A probe takes 1 ms.
  loop.RunFor(answered + 1s - 500us - loop.Now());
  held = "";
  facts.stand_in_ip = "127.0.0.1";
  agent->core.ResyncAll();
  loop.RunFor(1min);
  held = "10.0.0.2";
  facts.ips = {held};
  facts.stand_in_ip.clear();
  agent->core.ResyncAll();
  loop.RunFor(5s);
  CHECK(story == Story{"start app"});
  CHECK(StatusOf(pod)->pod_ips == facts.ips);
  CHECK(StatusOf(pod)->host_ips == facts.ips);
}

}  // namespace
}  // namespace podloop
