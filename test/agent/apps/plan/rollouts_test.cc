#include "agent/apps/plan/state_codec.h"
#include "agent/apps/plan/wanted_services.h"
#include "test/agent/apps/plan/world.h"

namespace podloop::apps {
namespace {

using enum AppRevision::Outcome;

std::string Config(std::string_view name, std::string_view value) {
  return fmt::format("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {}}}, data: {{a: {}}}}}\n---\n", name,
                     value);
}

TEST_CASE("a release replaces pods as its strategy says, and goes back if it is not Ready in time") {
  struct Row {
    const char* why;
    std::string from;
    std::string to;
    const char* want;
    AppRevision::Outcome outcome = kReady;
  };
  const std::string reads = Server("Deployment", "web", "",
                                   Template("a", "", std::string(kProbe) + "envFrom: [{configMapRef: {name: used}}],"));
  const auto on_port = [](const char* name) {
    return Server("Deployment", name, "",
                  Template(name, "", std::string(kProbe) + "ports: [{containerPort: 80, hostPort: 80}],"));
  };
  const Row row = GENERATE_COPY(values<Row>({
      {"the old pod stays until the new one is Ready", Web("a"), Web("b"), "+b | -a"},
      {"a quarter may be missing, and a quarter more may run", Web("a", "replicas: 4,"), Web("b", "replicas: 4,"),
       "-a +b +b | -a -a +b +b | -a"},
      {"with no surge a pod goes before its successor comes", Web("a", "replicas: 2,"),
       Web("b", "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}},"), "-a | +b | -a | +b"},
      {"Recreate", Web("a", "replicas: 2,"), Web("b", "replicas: 2, strategy: {type: Recreate},"), "-a -a | +b +b"},
      {"scaling replaces nothing", Web("a"), Web("a", "replicas: 3,"), "+a +a"},
      {"scaling down", Web("a", "replicas: 3,"), Web("a"), "-a -a"},
      {"a bad release never touches the old pod", Web("a"), Web("bad"), "+bad | -bad", kFailed},
      {"a bad Recreate", Web("a"), Web("bad", "strategy: {type: Recreate},"), "-a | +bad | -bad +a", kFailed},
      {"one bad workload takes the whole app back", Web("a") + Db("x"), Web("b") + Db("bad"),
       "-x.2 +b | -a +bad.2 | -bad.2 +a | -b +x.2", kFailed},
      {"a pod with no probe must stay up for a while", Web("a"), Server("Deployment", "web", "", Template("brief")),
       "+brief | -brief", kFailed},
      {"a change of the configuration that it uses", reads + Config("used", "one"), reads + Config("used", "two"),
       "+a | -a"},
      {"a change of other configuration", Web("a") + Config("other", "one"), Web("a") + Config("other", "two"), ""},
      {"a dropped workload stays until the release is whole", Web("a") + Db("x"), Web("b"), "+b | -a -x.0 -x.1 -x.2"},
      {"and is untouched by a bad one", Web("a") + Db("x"), Web("bad"), "+bad | -bad", kFailed},
      {"a renamed workload gets its host port", on_port("old"), on_port("new"), "-old | +new"},
      {"a StatefulSet goes from the top", Db("a"), Db("b"), "-a.2 | +b.2 | -a.1 | +b.1 | -a.0 | +b.0"},
      {"a partition keeps the lower pods", Db("a"), Db("b", "updateStrategy: {rollingUpdate: {partition: 2}},"),
       "-a.2 | +b.2"},
      {"a StatefulSet's bad pod is not waited for", Db("a"), Db("bad"), "-a.2 | +bad.2 | -bad.2 | +a.2", kFailed},
      {"a StatefulSet shrinks in order", Db("a"),
       Server("StatefulSet", "db", "serviceName: db,", Template("a", "", kProbe)), "-a.2 | -a.1"},
      {"a DaemonSet has no surge", Server("DaemonSet", "d", "", Template("a")),
       Server("DaemonSet", "d", "", Template("b")), "-a | +b"},
  }));
  INFO(row.why);
  World world;
  world.Release(row.from);
  world.Run(20s);
  world.Release(row.to);
  CHECK(world.Run(700s) == row.want);
  CHECK(world.OutcomeOf(2) == row.outcome);
  CHECK(world.state.RevisionsInUse().contains(row.outcome == kReady ? 2 : 1));
  CHECK_FALSE(world.state.IsChanging());
  CHECK(LoadState(StoreState(world.state)) == world.state);
}

TEST_CASE("a StatefulSet starts in order unless it is Parallel") {
  World ordered;
  ordered.Release(Db("a"));
  CHECK(ordered.Run(9s) == "+a.0 | +a.1 | +a.2");
  World parallel;
  parallel.Release(Db("a", "podManagementPolicy: Parallel,"));
  CHECK(parallel.Run(9s) == "+a.0 +a.1 +a.2");
}

TEST_CASE("nothing changes until the revision is let through") {
  World world;
  world.Release(Web("a"));
  world.Run(5s);
  world.Release(Web("b"), /*cleared=*/false);
  CHECK(world.Run(900s).empty());
  world.state.clearances[2];
  CHECK(world.Run(5s) == "+b | -a");
}

TEST_CASE("a first revision that is not Ready has failed and runs on, until the next mends it") {
  World world;
  world.Release(Db("bad"));
  CHECK(world.Run(700s) == "+bad.0");
  CHECK(world.OutcomeOf(1) == kFailed);
  world.Release(Db("a"));
  CHECK(world.Run(9s) == "-bad.0 | +a.0 | +a.1 | +a.2");
}

TEST_CASE("the deadline stands still while the runtime is down") {
  World world;
  world.Release(Web("a"));
  world.Run(5s);
  world.Release(Web("bad", "progressDeadlineSeconds: 20,"));
  world.runtime_is_up = false;
  CHECK(world.Run(100s) == "+bad");
  world.runtime_is_up = true;
  CHECK(world.Run(19s).empty());
  CHECK(world.Run(1s) == "-bad");
}

TEST_CASE("pods that start again after a reboot are not taken for broken") {
  World world;
  world.Release(Web("a", "replicas: 2,") + Db("x"));
  world.Run(9s);
  world.Release(Web("bad", "replicas: 2,") + Db("bad"));
  world.Run(9s);
  world.RestartAgent();
  CHECK(world.Run(60s).empty());
}

TEST_CASE("a stopped app runs no replicas and takes no release") {
  World world;
  world.Release(Web("a"));
  world.Run(5s);
  world.state.stopped = true;
  world.Release(Web("b"));
  CHECK(world.Run(700s) == "stop a");
  world.state.stopped = false;
  CHECK(world.Run(5s) == "-a +b");
}

TEST_CASE("a stopped StatefulSet starts again in order, each pod with the revision that it had") {
  World world;
  world.Release(Db("a"));
  world.Run(10s);
  world.Release(Db("b", "updateStrategy: {rollingUpdate: {partition: 2}},"));
  world.Run(10s);
  world.state.stopped = true;
  CHECK(world.Run(700s) == "stop a.0 stop a.1 stop b.2");
  world.state.stopped = false;
  CHECK(world.Run(10s) == "start a.0 | start a.1 | start b.2");
}

TEST_CASE("a release that was stopped half-way can still fail once it is started") {
  World world;
  world.Release(Db("a"));
  world.Run(10s);
  world.Release(Db("bad"));
  world.Run(5s);
  world.state.stopped = true;
  world.Run(700s);
  CHECK(world.OutcomeOf(2) == AppRevision::Outcome::kOpen);
  world.state.stopped = false;
  world.Run(700s);
  CHECK(world.OutcomeOf(2) == AppRevision::Outcome::kFailed);
  CHECK_FALSE(world.state.IsChanging());
}

TEST_CASE("during a release an old pod is served on the port that it has") {
  const auto service = [](int target) {
    return fmt::format(
        "{{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{selector: {{app: a}}, "
        "ports: [{{port: 80, targetPort: {}}}]}}}}",
        target);
  };
  World world;
  world.Release(Web("a") + service(8080));
  world.Run(5s);
  const PodUid old = world.state.pods.front().uid;
  world.Release(Web("b") + service(9090));
  world.Run(1s);
  const WantedService during = WantedServices(world.state, world.scene.blueprints).at(0);
  CHECK(std::get<int>(during.service->ports[0].target) == 9090);
  REQUIRE(during.versions.size() == 1);
  CHECK(std::get<int>(during.versions.at(old).front()->ports[0].target) == 8080);
  world.Run(5s);
  CHECK(WantedServices(world.state, world.scene.blueprints).at(0).versions.empty());
}

}  // namespace
}  // namespace podloop::apps
