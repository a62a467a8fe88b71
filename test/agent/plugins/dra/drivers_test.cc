#include "test/agent/plugins/dra/claim_rig.h"

namespace podloop::dra {
namespace {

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

}  // namespace
}  // namespace podloop::dra
