#include "agent/plugins/dra/state_codec.h"
#include "api/reason.h"
#include "base/files.h"
#include "test/agent/plugins/dra/rig.h"
#include "test/support/sim_loop.h"

namespace podloop::dra {
namespace {

using Fault = FakeDriver::Fault;

struct ClaimRig : World<SimLoop> {
  ClaimRig() {
    api.intercept = [this](const ApiRequest& request) -> std::optional<ApiReply> {
      if (request.method != "DELETE") return std::nullopt;
      sweeps.push_back(UnescapeUrlPart(request.path.substr(request.path.find('=') + 1)).value());
      return ApiReply{sweep_status, "{}"};
    };
    Restart();
    Register(gear);
  }

  // As after SIGKILL. No driver is registered yet.
  void Restart() {
    tasks.Cancel();
    loop.DropBlockingWork();
    Open([this](const Plugin& plugin) { return (plugin.name == "gear" ? gear : tape).EndpointAt(plugin.endpoint); });
  }
  Plugin Register(FakeDriver& driver, const std::string& endpoint = "first") {
    const Plugin plugin{++last_id, "DRAPlugin", driver.name(), endpoint};
    driver.Listen(endpoint);
    REQUIRE(loop.Await(agent->handler().Register(plugin)));
    return plugin;
  }
  static std::string ErrorOf(const Status& status) { return status ? "" : status.error().message; }
  std::string Reserve(const PodPtr& pod, Occasion occasion = Occasion::kNewSandbox) {
    return ErrorOf(loop.Await(claims().Reserve(pod, occasion)));
  }
  std::string Release(const PodPtr& pod) { return ErrorOf(loop.Await(claims().Release(pod->uid))); }
  void Begin(Task<Status> task, Outcome<Status>& outcome) {
    tasks.Spawn(StoreOutcome(std::move(task), outcome, ended));
  }
  Claims OnDisk() { return *DecodeState(disk->files.at(StateFile::kName)); }

  PodPtr a = PodWithClaims("a", {"pair"});
  PodPtr b = PodWithClaims("b", {"pair"});
  std::string pair = PutPair({"a", "b"});
  Texts sweeps;
  int sweep_status = 200;
  uint64_t last_id = 0;
  Outcome<Status> first, second;
  Condition ended{loop};
  TaskGroup tasks;
};

TEST_CASE_METHOD(ClaimRig, "each container gets the devices of its requests") {
  gear.on_work = [&](auto&&...) { CHECK(OnDisk().at({"default", "pair"}).users.contains(a->uid)); };
  REQUIRE(Reserve(a).empty());
  CHECK(CdiOf(a, 0) == Texts{FakeDriver::CdiName(pair, "0"), FakeDriver::CdiName(pair, "1")});
  CHECK(CdiOf(a, 1) == Texts{FakeDriver::CdiName(pair, "1")});
  CHECK(CdiOf(a, 2).empty());
  CHECK(CdiOf(b, 0).empty());
  REQUIRE(HoldingsOf(a, 0).claims.size() == 1);
  CHECK(HoldingsOf(a, 0).claims[0].devices.at(1) == ClaimedDevice{"gear", "node", "1", {}, CdiOf(a, 1)});
  CHECK(HoldingsOf(a, 2).claims.empty());
  CHECK(OnDisk().at({"default", "pair"}).parts.at("gear").devices == gear.prepared.at(pair));
}

TEST_CASE_METHOD(ClaimRig, "a shared claim is prepared once, and unprepared after its last user") {
  Begin(claims().Reserve(a, Occasion::kNewSandbox), first);
  REQUIRE(Reserve(b).empty());
  loop.RunFor(1s);
  REQUIRE(first.value());
  SECTION("one after the other") {
    CHECK(Release(a).empty());
    CHECK(gear.calls == Texts{"+pair"});
    CHECK(claims().Holders() == std::vector{b->uid});
    CHECK(Release(b).empty());
  }
  SECTION("both at once") {
    Begin(claims().Release(a->uid), second);
    CHECK(Release(b).empty());
  }
  CHECK(gear.calls == Texts{"+pair", "-pair"});
  CHECK(claims().Holders().empty());
  CHECK(OnDisk().empty());
}

TEST_CASE_METHOD(ClaimRig, "a pod that joins a claim while it is being unprepared has it prepared anew") {
  REQUIRE(Reserve(a).empty());
  gear.fault = [](Verb) { return Fault{.delay = 10s}; };
  Begin(claims().Release(a->uid), first);
  CHECK(Reserve(b).empty());
  CHECK(first.value());
  CHECK(gear.calls == Texts{"+pair", "-pair", "+pair"});
  CHECK(gear.prepared.contains(pair));
  CHECK_FALSE(claims().Holds(a->uid));
}

TEST_CASE_METHOD(ClaimRig, "each driver gets one call for all of a pod's claims") {
  Register(tape);
  PutClaim("mixed", {AllocatedDevice("x", "gear", "2"), AllocatedDevice("y", "tape", "0")}, {"c"});
  PutPair({"c"});
  const PodPtr c = PodWithClaims("c", {"pair", "mixed"});
  REQUIRE(Reserve(c).empty());
  CHECK(CdiOf(c, 0).size() == 4);

  tape.fault = [](Verb) { return Fault{.claim_error = "stuck"}; };
  CHECK(Release(c) == "NodeUnprepareResources of DRA driver tape for ResourceClaim default/mixed: stuck");
  CHECK(claims().Holds(c->uid));
  tape.fault = nullptr;
  CHECK(Release(c).empty());
  CHECK(gear.calls == Texts{"+mixed,pair", "-mixed,pair"});
  CHECK(tape.calls == Texts{"+mixed", "-mixed", "-mixed"});
}

TEST_CASE_METHOD(ClaimRig, "claims from templates and for extended resources are named by the pod's status") {
  const std::string made = PutClaim("made", {AllocatedDevice("right", "gear", "2")}, {"c"}, "c");
  const std::string extended =
      PutClaim("extended", {AllocatedDevice("r0", "gear", "3"), AllocatedDevice("r1", "gear", "4")}, {"c"});
  const PodPtr c = PodWithClaims("c", {"template", "template-unneeded"}, R"({
    "resourceClaimStatuses": [{"name": "my-template", "resourceClaimName": "made"}, {"name": "my-template-unneeded"}],
    "extendedResourceClaimStatus": {"resourceClaimName": "extended", "requestMappings": [
      {"containerName": "none", "resourceName": "example.com/gear", "requestName": "r1"}]}})");
  CHECK(c->IsBackedByClaim("example.com/gear"));
  REQUIRE(Reserve(c).empty());
  CHECK(CdiOf(c, 0) == Texts{FakeDriver::CdiName(made, "2")});
  CHECK(CdiOf(c, 2) == Texts{FakeDriver::CdiName(extended, "4")});
  CHECK(HoldingsOf(c, 2).claims.at(0).name == "extended");
  CHECK(HoldingsOf(c, 2).health.empty());
}

TEST_CASE_METHOD(ClaimRig, "nothing is recorded for a pod that may not have all of its claims") {
  PutPair({"c"});
  PutClaim("free", {}, {});
  PutClaim("others", {AllocatedDevice("x", "gear", "2")}, {"a"});
  PutClaim("foreign", {AllocatedDevice("x", "gear", "3")}, {"c"}, "a");
  PutClaim("taped", {AllocatedDevice("x", "tape", "0")}, {"c"});
  const auto [claim, status, error] = GENERATE(table<std::string, std::string, std::string>({
      {"absent", "{}", "cannot read ResourceClaim default/absent: the API server answered 404"},
      {"free", "{}", "ResourceClaim default/free is not allocated"},
      {"others", "{}", "ResourceClaim default/others is not reserved for this pod"},
      {"template", "{}", "the ResourceClaim for \"my-template\" has not been made yet"},
      {"template", R"({"resourceClaimStatuses":[{"name":"my-template","resourceClaimName":"foreign"}]})",
       "ResourceClaim default/foreign was not made for this pod"},
      {"taped", "{}", "DRA driver tape for ResourceClaim default/taped: the driver is not registered"},
  }));
  const Status reserved = loop.Await(claims().Reserve(PodWithClaims("c", {"pair", claim}, status), {}));
  CHECK_THAT(ErrorOf(reserved), Contains(error));
  CHECK(reserved.error().reason == Reason::kFailedPrepareDynamicResources);
  CHECK(claims().Holders().empty());
  CHECK(gear.calls.empty());
}

TEST_CASE_METHOD(ClaimRig, "a pod that waits for its driver is woken when that comes") {
  Restart();
  CHECK_THAT(Reserve(a), Contains("not registered"));
  Register(gear);
  CHECK(woken == std::set<std::string>{"a"});
  CHECK(Reserve(a).empty());
}

TEST_CASE_METHOD(ClaimRig, "a call that fails counts as possibly done, also for a later agent") {
  const auto row = GENERATE(values<std::pair<Fault, std::string>>({
      {{.error = Error{"no fuel", Code::kInvalid}}, "rpc error: code = InvalidArgument desc = no fuel"},
      {{.claim_error = "no\nfuel"}, "no\\nfuel"},
      {{.skips = true}, "the answer leaves this claim out"},
      {{.loses_reply = true}, "rpc error: code = DeadlineExceeded desc = no answer"},
  }));
  gear.fault = [&](Verb verb) { return verb == Verb::kPrepare ? row.first : Fault(); };
  CHECK(Reserve(a) == "NodePrepareResources of DRA driver gear for ResourceClaim default/pair: " + row.second);
  Restart();
  CHECK_THAT(Release(a), Contains("not registered"));
  CHECK_THAT(Reserve(a, Occasion::kLiveSandbox), Contains("not registered"));
  Register(gear);
  CHECK(Release(a).empty());
  CHECK(gear.calls == Texts{"+pair", "-pair"});
  CHECK(gear.prepared.empty());
}

TEST_CASE_METHOD(ClaimRig, "a hung driver holds up only its own pods, and is named") {
  Register(tape);
  PutClaim("taped", {AllocatedDevice("x", "tape", "0")}, {"c"});
  gear.fault = [](Verb) { return Fault{.hangs = true}; };
  Begin(claims().Reserve(a, Occasion::kNewSandbox), first);
  const PodPtr c = PodWithClaims("c", {"taped"});
  CHECK(Reserve(c).empty());
  CHECK(Release(c).empty());
  CHECK_FALSE(first);
  CHECK(claims().Activity(a->uid) ==
        "waiting for NodePrepareResources of DRA driver gear for ResourceClaim default/pair");
  CHECK(claims().Activity(c->uid).empty());
}

TEST_CASE_METHOD(ClaimRig, "the release of a pod that stopped waiting does not overtake its call") {
  gear.fault = [](Verb) { return Fault{.delay = 10s}; };
  Begin(claims().Reserve(a, Occasion::kNewSandbox), first);
  loop.RunFor(1s);
  tasks.Cancel();
  CHECK(Release(a).empty());
  CHECK(gear.calls == Texts{"+pair", "-pair"});
  CHECK(gear.prepared.empty());
}

TEST_CASE_METHOD(ClaimRig, "a full disk holds a preparation back, and no release") {
  disk->full = true;
  CHECK(Reserve(a) == "cannot record the pod's claims: no space left on device");
  CHECK(Release(a).empty());
  CHECK(gear.calls.empty());
  CHECK_FALSE(Reserve(a).empty());
  disk->full = false;
  CHECK(Reserve(a).empty());
  disk->full = true;
  CHECK(Release(a).empty());
  CHECK(gear.prepared.empty());
}

TEST_CASE_METHOD(ClaimRig, "a later agent serves a running pod from the record, and prepares again for a new sandbox") {
  REQUIRE(Reserve(a).empty());
  const Texts devices = CdiOf(a, 0);
  api.SetDown(true);
  Restart();
  CHECK(Reserve(a, Occasion::kLiveSandbox).empty());
  CHECK(CdiOf(a, 0) == devices);
  gear.Reboot();
  Register(gear);
  const int writes = disk->writes;
  CHECK(Reserve(a).empty());
  CHECK(gear.prepared.contains(pair));
  CHECK(CdiOf(a, 0) == devices);
  CHECK(disk->writes == writes);
}

TEST_CASE_METHOD(ClaimRig, "what a pod deleted by force still uses is given to no other") {
  REQUIRE(Reserve(a).empty());
  std::string claim = "pair", error;
  SECTION("its device") {
    PutClaim(claim = "next", {AllocatedDevice("x", "gear", "1")}, {"c"});
    error = "the device gear/node/1";
  }
  SECTION("its claim's name") {
    api.store.Erase(ClaimKey("pair"));
    PutPair({"c"});
    error = "an earlier claim of that name";
  }
  SECTION("its claim, allocated anew") {
    PutClaim("pair", {AllocatedDevice("x", "gear", "7")}, {"c"});
    error = "an earlier allocation of it";
  }
  Restart();
  Register(gear);
  woken.clear();
  const PodPtr c = PodWithClaims("c", {claim});
  CHECK(Reserve(c) == "ResourceClaim default/" + claim + " waits for the pod with UID a to give up " + error);
  CHECK(Release(a).empty());
  CHECK(woken.contains("c"));
  CHECK(Reserve(c).empty());
}

TEST_CASE_METHOD(ClaimRig, "a device may be in two claims for administration or in shares") {
  REQUIRE(Reserve(a).empty());
  json::object device = AllocatedDevice("x", "gear", "1");
  SECTION("administration") { device["adminAccess"] = true; }
  SECTION("shares") { device["shareID"] = "share"; }
  PutClaim("next", json::array(1, device), {"c"});
  CHECK(Reserve(PodWithClaims("c", {"next"})).empty());
}

TEST_CASE_METHOD(ClaimRig, "the kubelet's record is taken over") {
  disk->files[StateFile::kName] = *ReadFile("test/samples/dra_manager_state-kubelet");
  Restart();
  CHECK(Reserve(a, Occasion::kLiveSandbox).empty());
  CHECK(CdiOf(a, 1) == Texts{"example.com/gear=0da4810d-e4c6-45cc-8960-be37361df581-full"});
  Register(gear);
  CHECK(Release(a).empty());
  CHECK(gear.calls == Texts{"-pair"});
  CHECK(OnDisk().empty());
}

TEST_CASE_METHOD(ClaimRig, "the devices of a claim that the kubelet has recorded go to no other") {
  REQUIRE(Reserve(a).empty());
  Claims recorded = OnDisk();
  recorded.begin()->second.allocation.reset();
  disk->files[StateFile::kName] = EncodeState(recorded);
  Restart();
  Register(gear);
  REQUIRE(Reserve(a, Occasion::kLiveSandbox).empty());
  loop.RunFor(1s);
  PutClaim("next", {AllocatedDevice("x", "gear", "1")}, {"c"});
  CHECK_THAT(Reserve(PodWithClaims("c", {"next"})), EndsWith("the device gear/node/1"));
}

TEST_CASE("podloop's own record is read, and written the same") {
  const std::string sample = *ReadFile("test/samples/dra_manager_state");
  const Claims claims = *DecodeState(sample);
  const Claim& claim = claims.at({"default", "pair"});
  CHECK(claim.users == std::set{PodUid("a"), PodUid("b")});
  CHECK(claim.parts.at("gear") ==
        DriverPart{Preparation::kRemembered, {{"node", "0", {"left"}, {"example.com/gear=0"}, "share"}}});
  CHECK(claim.parts.at("tape").preparation == Preparation::kPossible);
  CHECK(claim.allocation == Allocation{{"gear/node/0", false}, {"tape/node/0", true}});
  CHECK(EncodeState(claims) == sample);
}

TEST_CASE("a pod keeps the names of its claims in the local copy") {
  const PodPtr pod = PodWithClaims("c", {"template"}, R"({
    "resourceClaimStatuses": [{"name": "my-template", "resourceClaimName": "made"}],
    "extendedResourceClaimStatus": {"resourceClaimName": "extended", "requestMappings": [
      {"containerName": "none", "resourceName": "example.com/gear", "requestName": "r1"}]}})");
  const PodPtr loaded = *LoadPod(StorePod(*pod));
  CHECK(SharesOf(*loaded, "all").at(0).claim.name == "made");
  CHECK(SharesOf(*loaded, "none").at(0).request == "r1");
}

TEST_CASE_METHOD(ClaimRig, "a damaged record is set aside, and running pods are recorded again") {
  REQUIRE(Reserve(a).empty());
  std::string& bytes = disk->files.at(StateFile::kName);
  bytes.replace(bytes.find("pair"), 4, "pear");
  Restart();
  Register(gear);
  CHECK(disk->files.contains("dra_manager_state.damaged"));
  CHECK(claims().Holders().empty());
  CHECK(Reserve(a, Occasion::kLiveSandbox).empty());
  CHECK(OnDisk().size() == 1);
}

TEST_CASE_METHOD(ClaimRig, "the newest instance of a driver that is connected is used") {
  const auto endpoint_used = [&] {
    loop.RunFor(5s);
    CHECK(Reserve(a).empty());
    CHECK(Release(a).empty());
    return gear.last_endpoint;
  };
  const Plugin newer = Register(gear, "second");
  CHECK(endpoint_used() == "second");
  gear.Close("second");
  CHECK(endpoint_used() == "first");
  gear.Listen("second");
  CHECK(endpoint_used() == "second");
  agent->handler().Deregister(newer, nullptr);
  CHECK(endpoint_used() == "first");
  gear.Close("first");
  loop.RunFor(1s);
  CHECK_THAT(Reserve(a), Contains("the driver is not connected: connection refused"));
  CHECK_FALSE(claims().Holds(a->uid));
}

TEST_CASE_METHOD(ClaimRig, "a name that is not a driver's, or an endpoint in use, is refused") {
  const std::string name = GENERATE("gear,spec.nodeName!=x", "../gear", "gear");
  const Plugin plugin{++last_id, "DRAPlugin", name, "first"};
  CHECK_FALSE(loop.Await(agent->handler().Register(plugin)));
  agent->handler().Deregister(plugin, nullptr);
  CHECK(Reserve(a).empty());
}

TEST_CASE_METHOD(ClaimRig, "a driver's slices are deleted when it has been away for 30 s") {
  const Plugin plugin = Register(tape);
  loop.RunFor(1h);
  CHECK(std::exchange(sweeps, {}) == Texts{"spec.nodeName=node"});
  SECTION("it unregisters") { agent->handler().Deregister(plugin, nullptr); }
  SECTION("it dies and leaves its socket") { tape.Close("first"); }
  loop.RunFor(29s);
  CHECK(sweeps.empty());
  loop.RunFor(1h);
  CHECK(sweeps == Texts{"spec.nodeName=node,spec.driver=tape"});
}

TEST_CASE_METHOD(ClaimRig, "the slices of a driver that is back, or replaced, are spared") {
  loop.RunFor(1s);
  sweeps.clear();
  gear.Close("first");
  loop.RunFor(20s);
  SECTION("back") { gear.Listen("first"); }
  SECTION("replaced") { Register(gear, "second"); }
  loop.RunFor(1h);
  CHECK(sweeps.empty());
}

TEST_CASE_METHOD(ClaimRig, "the first sweep is tried again, and then spares the drivers that have come") {
  const auto [status, tries] = GENERATE(table<int, size_t>({{404, 1}, {403, 10}}));
  sweep_status = status;
  loop.RunFor(2h);
  REQUIRE(sweeps.size() == tries);
  if (tries > 1) CHECK(sweeps.back() == "spec.nodeName=node,spec.driver!=gear");
  CHECK_FALSE(loop.Step(loop.Now() + 24h));
}

TEST_CASE_METHOD(ClaimRig, "a device's health is shown while its report is fresh") {
  REQUIRE(Reserve(a).empty());
  const auto shown = [&] { return HoldingsOf(a, 1).health.at(0).resources.at(0).health; };
  CHECK(HoldingsOf(a, 1).health == std::vector<ResourceStatus>{{"claim:my-pair/right", {{CdiOf(a, 1)[0], "Unknown"}}}});
  gear.health.Send({{"node", "1", Health::kUnhealthy}});
  CHECK(shown() == "Unhealthy");
  CHECK(woken.erase("a") == 1);
  loop.RunFor(20s);
  gear.health.Send({{"node", "1", Health::kUnhealthy}});
  loop.RunFor(20s);
  CHECK(woken.empty());
  loop.RunFor(11s);
  CHECK(shown() == "Unknown");
  CHECK(woken.erase("a") == 1);

  gear.health.Send({{"node", "1", Health::kHealthy, 1h}});
  loop.RunFor(10min);
  CHECK(shown() == "Healthy");
  gear.Close("first");
  loop.RunFor(1s);
  CHECK(shown() == "Unknown");
}

TEST_CASE_METHOD(ClaimRig, "calls and claims are counted under the kubelet's names") {
  REQUIRE(Reserve(a).empty());
  MetricsWriter writer;
  agent->WriteMetrics(writer);
  const std::string metrics = writer.Take();
  CHECK_THAT(metrics, Contains(R"(dra_resource_claims_in_use{driver_name="gear"} 1)"));
  CHECK_THAT(metrics, Contains(R"(_count{is_error="false",operation_name="PrepareResources"} 1)"));
  CHECK_THAT(metrics, Contains(R"(_count{driver_name="gear",grpc_status_code="OK",method_name=)"));
}

}  // namespace
}  // namespace podloop::dra
