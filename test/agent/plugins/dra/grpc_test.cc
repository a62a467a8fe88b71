// Drivers on real sockets.

#include "agent/plugins/dra/methods.h"
#include "base/rpc/server.h"
#include "test/agent/plugins/dra/rig.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop::dra {
namespace {

// Serves one version of each service, under paths that are spelled out here once more.
class ServedDriver {
 public:
  ServedDriver(UvLoop& loop, FakeDriver& driver, const std::string& socket, std::string_view version,
               std::string_view health_version = "")
      : loop_(loop),
        driver_(driver),
        prepare_(fmt::format("/k8s.io.kubelet.pkg.apis.dra.{}.DRAPlugin/NodePrepareResources", version)),
        unprepare_(fmt::format("/k8s.io.kubelet.pkg.apis.dra.{}.DRAPlugin/NodeUnprepareResources", version)),
        watch_(fmt::format("/{}.DRAResourceHealth/NodeWatchResources", health_version)) {
    rpc::Service service;
    service.Add(rpc::Method<ClaimsRequest, PrepareReply>{prepare_},
                std::bind_front(&ServedDriver::Answer<PrepareReply>, this, Verb::kPrepare));
    service.Add(rpc::Method<ClaimsRequest, UnprepareReply>{unprepare_},
                std::bind_front(&ServedDriver::Answer<UnprepareReply>, this, Verb::kUnprepare));
    service.Add(HealthMethod{watch_}, std::bind_front(&ServedDriver::Watch, this));
    auto server = rpc::Server::Listen(loop, socket, std::move(service));
    REQUIRE(server);
    server_ = std::move(*server);
  }

 private:
  static void Put(const std::vector<Device>& /*devices*/, UnprepareReply::Outcome& /*outcome*/) {}
  static void Put(const std::vector<Device>& devices, PrepareReply::Outcome& outcome) {
    for (const Device& device : devices) {
      PrepareReply::Device& put = *outcome.add_devices();
      put.set_pool(device.pool);
      put.set_name(device.name);
      for (const std::string& request : device.requests) put.add_requests(request);
      for (const std::string& name : device.cdi_devices) put.add_cdi_devices(name);
      if (device.share_id) put.set_share_id(*device.share_id);
    }
  }

  template <class Reply>
  Task<rpc::Answer<Reply>> Answer(Verb verb, const ClaimsRequest& request) {
    Batch batch;
    for (const auto& claim : request.claims()) CHECK(batch.insert({{claim.ns(), claim.name()}, claim.uid()}).second);
    const rpc::Answer<Verdicts> verdicts = co_await driver_.Serve(verb, batch);
    if (!verdicts) co_return verdicts.failure();
    Reply reply;
    for (const auto& [uid, verdict] : *verdicts) {
      auto& entry = *reply.add_claims();
      entry.set_uid(uid);
      if (verdict) {
        Put(*verdict, *entry.mutable_outcome());
      } else {
        entry.mutable_outcome()->set_error(verdict.error().message);
      }
    }
    co_return reply;
  }

  Task<rpc::Answer<void>> Watch(const rpc::Empty& /*request*/, rpc::Sink<HealthReply> send) {
    HealthReply reply;
    // Device "1" of pool "node" is unhealthy, by the published field numbers.
    CHECK(reply.ParseFromString("\x0a\x0d\x0a\x09\x0a\x04node\x12\x01\x31\x10\x02"));
    send(reply);
    co_await Condition(loop_).Wait();
    co_return Status();
  }

  UvLoop& loop_;
  FakeDriver& driver_;
  std::string prepare_, unprepare_, watch_;
  std::unique_ptr<rpc::Server> server_;
};

struct SocketRig : World<UvLoop> {
  SocketRig() { Open(GrpcEndpoints(loop)); }

  Status Register(Texts versions) {
    return Await(loop, agent->handler().Register({1, "DRAPlugin", "gear", socket, std::move(versions)}));
  }
  Status Reserve() { return Await(loop, claims().Reserve(pod, Occasion::kNewSandbox)); }
  Status Release() { return Await(loop, claims().Release(pod->uid)); }
  bool Wakes() {
    woken.clear();
    return RunUntil(loop, [&] { return woken.contains("a"); });
  }

  TempFolder folder;
  std::string socket = folder / "dra.sock";
  PodPtr pod = PodWithClaims("a", {"pair"});
  std::string pair = PutPair({"a"});
};

TEST_CASE_METHOD(SocketRig, "the first version that a driver lists and podloop knows is spoken") {
  const auto [listed, served] = GENERATE(table<Texts, std::string>({
      {{"v1.DRAPlugin", "v1beta1.DRAPlugin"}, "v1"},
      {{"v2.DRAPlugin", "v1beta1.DRAPlugin", "v1.DRAPlugin"}, "v1beta1"},
  }));
  const ServedDriver driver(loop, gear, socket, served);
  REQUIRE(Register(listed));
  REQUIRE(Reserve());
  CHECK(CdiOf(pod, 1) == Texts{FakeDriver::CdiName(pair, "1")});

  gear.fault = [](Verb) { return FakeDriver::Fault{.claim_error = "busy"}; };
  CHECK_THAT(Release().error().message, EndsWith("default/pair: busy"));
  gear.fault = [](Verb) { return FakeDriver::Fault{.error = Error{"locked", Code::kDenied}}; };
  CHECK_THAT(Release().error().message, EndsWith("code = PermissionDenied desc = locked"));
  gear.fault = nullptr;
  CHECK(Release());
  CHECK(gear.prepared.empty());
}

TEST_CASE_METHOD(SocketRig, "a driver with no known version is told what would do") {
  CHECK(Register({"1.0.0"}).error().message ==
        "a DRA driver must serve v1.DRAPlugin or v1beta1.DRAPlugin, and this one lists [1.0.0]");
}

TEST_CASE_METHOD(SocketRig, "an endpoint that comes late, dies in a call and comes back needs no new registration") {
  REQUIRE(Register({"v1.DRAPlugin"}));
  CHECK_THAT(Reserve().error().message, Contains("not connected"));
  std::optional<ServedDriver> driver(std::in_place, loop, gear, socket, "v1");
  REQUIRE(Wakes());

  Timer death(loop, [&] { driver.reset(); });
  gear.fault = [](Verb) { return FakeDriver::Fault{.loses_reply = true}; };
  gear.on_work = [&](auto&&...) { death.Start(0s); };
  CHECK_FALSE(Reserve());
  CHECK_FALSE(Release());
  CHECK(gear.prepared.contains(pair));

  gear.fault = nullptr;
  gear.on_work = nullptr;
  driver.emplace(loop, gear, socket, "v1");
  while (!Release()) REQUIRE(Wakes());
  CHECK(gear.prepared.empty());
}

TEST_CASE_METHOD(SocketRig, "health is read in either version") {
  const auto [listed, served] = GENERATE(table<Texts, std::string>({
      {{"v1.DRAPlugin"}, "v1alpha1"},
      {{"v1.DRAPlugin", "v1.DRAResourceHealth"}, "v1"},
  }));
  const ServedDriver driver(loop, gear, socket, "v1", served);
  REQUIRE(Register(listed));
  REQUIRE(Reserve());
  CHECK(RunUntil(loop, [&] { return HoldingsOf(pod, 1).health.at(0).resources.at(0).health == "Unhealthy"; }));
}

TEST_CASE_METHOD(SocketRig, "a driver's odd answers are kept within bounds") {
  const ServedDriver driver(loop, gear, socket, "v1");
  REQUIRE(Register({"v1.DRAPlugin"}));
  gear.prepared[pair] = {{"node", "0", {}, {std::string(300'000, 'x')}}};
  CHECK_THAT(Reserve().error().message, EndsWith("larger than 256 KiB"));
  gear.prepared[pair] = {{"node", "\xff", {}, {"example.com/gear=any"}, "share"}};
  REQUIRE(Reserve());
  Open(GrpcEndpoints(loop));
  CHECK(CdiOf(pod, 1) == Texts{"example.com/gear=any"});
  CHECK(HoldingsOf(pod, 1).claims.at(0).devices.at(0).share_id == "share");
}

}  // namespace
}  // namespace podloop::dra
