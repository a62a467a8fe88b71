#include "api/reason.h"
#include "test/agent/plugins/dra/claim_rig.h"

namespace podloop::dra {
namespace {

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
