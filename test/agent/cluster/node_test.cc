#include "agent/cluster/node/api_reviewer.h"
#include "agent/cluster/node/event_writer.h"
#include "agent/cluster/node/lease.h"
#include "agent/cluster/node/node_reporter.h"
#include "test/agent/cluster/rig.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/pods/pods.h"

namespace podloop {
namespace {

struct NodeRig : ApiRig {
  NodeRig() {
    health.problem.clear();
    health.status.network_ready = true;
  }
  void Boot() {
    reporter.reset();
    lease.reset();
    facts = {.name = "node", .ips = facts.ips, .boot_id = facts.boot_id, .labels = own_labels};
    facts.capacity = facts.allocatable = {{"cpu", Quantity::Of(2)}};
    facts.devices = devices;
    facts.rebuilt = std::exchange(rebuilt, false);
    if (settings.cluster.external_cloud_provider) facts.cloud_addresses.emplace();
    watch.emplace(api, facts, &checkpoints);
    lease.emplace(api, *watch, "node", 40s);
    reporter.emplace(api, *watch, NodeSources{settings, facts, health, {}}, own_labels, runtime, recorder);
    loop.RunFor(2s);
  }
  void Edit(std::string_view patch) {
    fake.Patch({"nodes", "", "node"}, Yaml(patch));
    loop.RunFor(2s);
  }
  JsonView Node() const { return fake.store.Find({"nodes", "", "node"}); }
  JsonView Lease() const { return fake.store.Find({"leases", "kube-node-lease", "node"}); }
  JsonView Condition(std::string_view type) const {
    for (const JsonView condition : Node()["status"]["conditions"].Items()) {
      if (condition["type"].Text() == type) return condition;
    }
    return {};
  }
  std::vector<JsonView> Events(std::string_view reason) const {
    std::vector<JsonView> found;
    for (const auto& [key, object] : fake.store.objects()) {
      if (key.resource == "events" && JsonView(object)["reason"].Text() == reason) found.emplace_back(object);
    }
    return found;
  }

  Settings settings;
  StringMap own_labels{{"kubernetes.io/os", "linux"}, {"tier", "edge"}};
  std::map<std::string, DeviceOffer, std::less<>> devices;
  bool rebuilt = false;
  NodeFacts facts{.ips = {"10.0.0.1"}, .boot_id = "first"};
  RuntimeHealth health;
  FakeRuntime runtime{loop};
  Recorder recorder;
  EventWriter events{api, "node", recorder};
  std::optional<NodeWatch> watch;
  std::optional<NodeLease> lease;
  std::optional<NodeReporter> reporter;
};

}  // namespace

TEST_CASE_METHOD(NodeRig, "the node registers, though at first it is refused, and then says little") {
  settings.cluster.taints = {{"dedicated", "till", "NoSchedule"}};
  runtime.AddImage("app:1");
  fake.fault = Failing("POST", GENERATE(FakeApi::Fault::kForbidden, FakeApi::Fault::kReplyLost), 3);
  Boot();
  loop.RunFor(1min);
  CHECK(Node()["metadata"]["labels"].Map() == own_labels);
  CHECK(facts.taints == settings.cluster.taints);
  CHECK(Condition("Ready")["status"].Text() == "True");
  CHECK(Node()["status"]["images"].Items().size() == 1);
  CHECK(JsonView(Lease()["metadata"]["ownerReferences"].Items().at(0))["uid"].Text() == watch->uid());

  fake.served.clear();
  const int writes = disk->writes;
  loop.RunFor(1h);
  CHECK(fake.served["PATCH nodes/status"] == Approx(12).margin(1));
  CHECK(fake.served["PUT leases"] == Approx(353).margin(7));
  CHECK(fake.served["GET leases"] + fake.served["GET nodes"] == 0);
  CHECK(disk->writes == writes);
}

TEST_CASE_METHOD(NodeRig, "a restart leaves the operator's labels and the transition times alone") {
  Boot();
  const std::string since = Condition("Ready")["lastTransitionTime"].String();
  Edit("metadata: {labels: {tier: core, kubernetes.io/os: null}}");
  facts.boot_id = "second";
  Boot();
  CHECK(Node()["metadata"]["labels"].Map() == StringMap{{"kubernetes.io/os", "linux"}, {"tier", "core"}});
  CHECK(Condition("Ready")["lastTransitionTime"].Text() == since);
  CHECK(Events("Rebooted").size() == 1);
}

TEST_CASE_METHOD(NodeRig, "a cloud controller's addresses are waited for, taken over and left alone") {
  using Addresses = std::vector<NodeAddress>;
  settings.cluster.external_cloud_provider = true;
  Boot();
  CHECK(facts.cloud_addresses == Addresses{{"Hostname", "node"}});
  Edit("status: {addresses: [{type: InternalIP, address: 10.0.0.9}, {$patch: replace}]}");
  loop.RunFor(10min);
  CHECK(facts.cloud_addresses == Addresses{{"InternalIP", "10.0.0.9"}});
}

TEST_CASE_METHOD(NodeRig, "a cloud controller is told of --node-ip only while that names an address") {
  const auto provided = [&](std::vector<std::string> flag) {
    settings.node.ips = std::move(flag);
    Boot();
    return Node()["metadata"]["annotations"]["alpha.kubernetes.io/provided-node-ip"].String();
  };
  settings.cluster.external_cloud_provider = true;
  CHECK(provided({"10.0.0.1"}) == "10.0.0.1");
  CHECK(provided({"0.0.0.0"}).empty());
}

TEST_CASE_METHOD(NodeRig, "conditions follow the machine") {
  Boot();
  facts.pressure.disk = true;
  health.status = {.network_ready = false, .network_problem = "no CNI"};
  reporter->Wake();
  loop.RunFor(1s);
  CHECK(Condition("DiskPressure")["status"].Text() == "True");
  CHECK_THAT(Condition("Ready")["message"].String(), Contains("no CNI"));
  CHECK(Events("NodeHasDiskPressure").size() == 1);
  CHECK(Events("NodeNotReady").size() == 1);
}

TEST_CASE_METHOD(NodeRig, "after a cut that killed every connection the node is Ready again within seconds") {
  Boot();
  fake.DeadenWatches();
  fake.fault = [](const ApiRequest&) { return FakeApi::Fault::kHang; };
  loop.RunFor(70s);
  Edit("status: {conditions: [{type: Ready, status: Unknown}, {type: NetworkUnavailable, status: 'False'}]}");
  const std::string renewed = Lease()["spec"]["renewTime"].String();
  fake.fault = nullptr;
  CHECK(loop.RunUntil([&] { return Condition("Ready")["status"].Text() == "True"; }, 25s));
  CHECK(loop.RunUntil([&] { return Lease()["spec"]["renewTime"].Text() != renewed; }, 15s));
  CHECK(Condition("NetworkUnavailable"));
}

TEST_CASE_METHOD(NodeRig, "a Lease that was changed or deleted is taken back") {
  Boot();
  SECTION("changed") { fake.Patch({"leases", "kube-node-lease", "node"}, Yaml("spec: {holderIdentity: other}")); }
  SECTION("deleted") { fake.store.Erase({"leases", "kube-node-lease", "node"}); }
  loop.RunFor(12s);
  CHECK(Lease()["spec"]["holderIdentity"].Text() == "node");
}

TEST_CASE_METHOD(NodeRig, "the Node shows what device plugins offer, and 0 for one that is away") {
  devices["vendor.test/gpu"] = {.connected = true, .capacity = 4, .healthy = 3, .usable = 4};
  Boot();
  CHECK(Node()["status"]["capacity"]["vendor.test/gpu"].Text() == "4");
  CHECK(Node()["status"]["allocatable"]["vendor.test/gpu"].Text() == "3");
  devices["vendor.test/gpu"] = {};
  Boot();
  CHECK(Node()["status"]["capacity"]["vendor.test/gpu"].Text() == "0");
  CHECK(Node()["status"]["allocatable"]["vendor.test/gpu"].Text() == "0");
}

TEST_CASE_METHOD(NodeRig, "a rebuilt machine clears the Node's extended resources, once") {
  Boot();
  Edit("status: {capacity: {example.test/dongle: '4'}}");
  rebuilt = true;
  Boot();
  CHECK(Node()["status"]["capacity"]["example.test/dongle"].Text() == "0");
  CHECK(AmountOf(facts.allocatable, "example.test/dongle") == Quantity());
  Edit("status: {capacity: {example.test/dongle: '2'}}");
  CHECK(Node()["status"]["allocatable"]["example.test/dongle"].Text() == "2");
}

TEST_CASE_METHOD(NodeRig, "what the cluster gives the node reaches admission and the runtime") {
  devices["vendor.test/gpu"] = {};
  Boot();
  Edit(R"({metadata: {labels: {zone: a}}, spec: {podCIDRs: [10.1.0.0/24, 'fd00::/64']},
           status: {capacity: {example.test/dongle: '4', vendor.test/gpu: '1'}}})");
  CHECK(runtime.pod_cidr() == "10.1.0.0/24,fd00::/64");
  CHECK(Node()["status"]["allocatable"]["example.test/dongle"].Text() == "4");
  CHECK(AmountOf(facts.allocatable, "vendor.test/gpu") == Quantity());

  fake.SetDown(true);
  Boot();
  CHECK(facts.labels["zone"] == "a");
  CHECK(AmountOf(facts.allocatable, "example.test/dongle") == Quantity::Of(4));

  fake.SetDown(false);
  Edit("status: {capacity: {example.test/dongle: null}}");
  loop.RunFor(30s);
  CHECK_FALSE(Node()["status"]["allocatable"]["example.test/dongle"]);
  CHECK_FALSE(facts.allocatable.contains("example.test/dongle"));
}

TEST_CASE_METHOD(NodeRig, "a second address is added beside the first") {
  Boot();
  facts.ips.emplace_back("fd00::1");
  loop.RunFor(11s);
  CHECK(Node()["status"]["addresses"].Items().size() == 3);
}

TEST_CASE_METHOD(NodeRig, "events are counted, folded and rationed") {
  const PodPtr pod =
      PodFromYaml("{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: app}]}}");
  const auto warn = [&](const std::string& message) {
    recorder.Send(pod.get(), {Event::Kind::kWarning, "Unhealthy", message, "app"});
    loop.RunFor(100ms);
  };
  SECTION("a repeat raises the count, also of one that has expired, and what was held back is counted later") {
    warn("503");
    fake.store.Erase(ObjectStore::Key(fake.store.objects().begin()->first));
    for (int i = 0; i < 99; ++i) warn("503");
    REQUIRE(Events("Unhealthy").size() == 1);
    CHECK(Events("Unhealthy")[0]["count"].Int() == 25);
    CHECK(Events("Unhealthy")[0]["involvedObject"]["fieldPath"].Text() == "spec.containers{app}");
    loop.RunFor(5min);
    warn("503");
    CHECK(Events("Unhealthy")[0]["count"].Int() == 101);
  }
  SECTION("from the tenth message on they fold into one") {
    for (int i = 0; i < 20; ++i) warn("error " + std::to_string(i));
    REQUIRE(Events("Unhealthy").size() == 10);
    CHECK(Events("Unhealthy").back()["message"].Text() == "(combined from similar events): error 19");
  }
  SECTION("the local timeline stays local") {
    recorder.Send(pod.get(), {Event::Kind::kPlan, "Start", "app"});
    loop.RunFor(1s);
    CHECK(fake.served.empty());
  }
}

TEST_CASE_METHOD(ApiRig, "a queue of tokens to review does not hold up a caller who is known") {
  ApiReviewer reviewer(api, "node");
  fake.intercept = [](const ApiRequest&) { return ApiReply{201, R"({"status": {"allowed": true}})"}; };
  Outcome<Result<std::optional<UserInfo>>> ignored;
  Condition ended(loop);
  TaskGroup strangers;
  for (int i = 0; i < 300; ++i) strangers.Spawn(StoreOutcome(reviewer.ReviewToken("made-up"), ignored, ended));
  const TimePoint asked = loop.Now();
  CHECK(*loop.Await(reviewer.ReviewAccess({{"ann"}, "get", "proxy"})));
  CHECK(loop.Now() - asked < 100ms);
}

TEST_CASE_METHOD(ApiRig, "a review gives the server's verdict, and none if there is no answer") {
  ApiReviewer reviewer(api, "node");
  fake.intercept = [](const ApiRequest& request) {
    const json::value body = Yaml(request.body);
    const JsonView spec = JsonView(body)["spec"];
    if (spec["token"].Text() == "good") {
      return ApiReply{201,
                      R"({"status": {"authenticated": true, "user": {"username": "ann", "extra": {"k": ["v"]}}}})"};
    }
    const bool allowed = spec["extra"]["k"] && spec["resourceAttributes"]["subresource"].Text() == "stats";
    return ApiReply{201, allowed ? R"({"status": {"allowed": true}})" : R"({"status": {}})"};
  };
  const UserInfo user = loop.Await(reviewer.ReviewToken("good"))->value();
  CHECK(user.name == "ann");
  CHECK_FALSE(loop.Await(reviewer.ReviewToken("bad"))->has_value());
  CHECK(*loop.Await(reviewer.ReviewAccess({user, "get", "stats"})));
  CHECK_FALSE(*loop.Await(reviewer.ReviewAccess({user, "get", "proxy"})));
  fake.SetDown(true);
  CHECK(loop.Await(reviewer.ReviewAccess({user, "get", "stats"})).Is(Code::kUnavailable));
}

}  // namespace podloop
