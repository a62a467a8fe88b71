#include "agent/plugins/pod_resources/methods.h"
#include "agent/plugins/pod_resources/pod_resources_service.h"
#include "base/rpc/client.h"
#include "base/rpc/on_demand_server.h"
#include "test/fakenode/fakes.h"
#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

// Each container holds a device that is named after it, a claim, CPUs and memory.
struct GenerousAllocator final : Allocator {
  bool IsNeededBy(const Pod& /*pod*/) const override { return true; }
  bool Holds(const PodUid& /*uid*/) const override { return true; }
  std::vector<PodUid> Holders() const override { return {}; }
  Task<Status> Reserve(PodPtr /*pod*/, Occasion /*occasion*/) override { co_return {}; }
  void Edit(const Pod& /*pod*/, const Container& /*container*/, cri::ContainerEdits& /*edits*/) const override {}
  Task<Status> Release(PodUid /*uid*/) override { co_return {}; }
  void Describe(const Pod& /*pod*/, const Container& container, Holdings& holdings) const override {
    holdings.devices.push_back({"vendor.test/gpu", container.name, {1}});
    holdings.cpus = {2, 3};
    holdings.memory.push_back({"memory", 1024, {0, 1}});
    holdings.claims.push_back({"gears", "default", {{"driver.test", "pool", "left", "share", {"vendor.test/gear=0"}}}});
  }
  void DescribeAllocatable(Holdings& holdings) const override {
    holdings.devices.push_back({"vendor.test/gpu", "a"});
    holdings.cpus = {7};
    holdings.memory.push_back({"hugepages-2Mi", 4096, {1}});
  }
  std::string Activity(const PodUid& /*uid*/) const override { return ""; }
};

struct ListerRig {
  template <class Request, class Reply>
  rpc::Answer<Reply> Call(rpc::Method<Request, Reply> method, const Request& request = {}) {
    return Await(loop, client.Call(method, request, 1min));
  }
  rpc::Answer<podresources::OnePod> Get(const char* name, const char* ns) {
    podresources::PodName request;
    request.set_name(name);
    request.set_ns(ns);
    return Call(podresources::kGet, request);
  }

  TempFolder folder;
  UvLoop loop;
  SimLoop clock;
  FakePods pods{clock};
  GenerousAllocator allocator;
  Allocators allocators{clock, {&allocator}, [](const PodUid&) {}};
  Result<std::unique_ptr<rpc::OnDemandServer>> server =
      rpc::OnDemandServer::Listen(loop, folder / "kubelet.sock", PodResourcesService(clock, pods, allocators));
  rpc::Client client{loop, folder / "kubelet.sock", "the agent"};
};

TEST_CASE_METHOD(ListerRig, "pods that have not ended are listed, with sidecars and without init containers") {
  pods.Add(
      ClusterPod("web", "", "initContainers: [{name: init, image: i}, {name: side, image: i, restartPolicy: Always}]"));
  pods.Add(ClusterPod("done"));
  pods.views.at(PodUid("done")).stage = PodStage::kFinished;
  const auto listed = Call(podresources::kList);
  REQUIRE(listed);
  REQUIRE(listed->pods_size() == 1);
  const podresources::PodShare& pod = listed->pods(0);
  CHECK(pod.ns() + "/" + pod.name() == "default/web");
  REQUIRE(pod.containers_size() == 2);
  CHECK(pod.containers(0).name() == "side");
  const podresources::ContainerShare& app = pod.containers(1);
  CHECK(app.devices(0).resource() + "=" + app.devices(0).ids(0) == "vendor.test/gpu=app");
  CHECK(app.devices(0).topology().nodes(0).id() == 1);
  CHECK(std::vector(app.cpus().begin(), app.cpus().end()) == std::vector<int64_t>{2, 3});
  CHECK(
      (app.memory(0).type() == "memory" && app.memory(0).size() == 1024 && app.memory(0).topology().nodes_size() == 2));
  const podresources::Claim::Device& claimed = app.claims(0).devices(0);
  CHECK(fmt::format("{} {} {} {} {} {}", app.claims(0).name(), claimed.driver(), claimed.pool(), claimed.name(),
                    claimed.share_id(),
                    claimed.cdi_devices(0).name()) == "gears driver.test pool left share vendor.test/gear=0");

  CHECK(Get("web", "default")->pod().SerializeAsString() == pod.SerializeAsString());
  CHECK(Get("web", "other").status() == rpc::StatusCode::kUnknown);
  CHECK(Get("done", "default").error().message == "pod done in namespace default not found");
  const auto allocatable = Call(podresources::kGetAllocatable);
  CHECK(allocatable->devices(0).ids(0) == "a");
  CHECK((allocatable->cpus(0) == 7 && allocatable->memory(0).type() == "hugepages-2Mi"));
}

TEST_CASE_METHOD(ListerRig, "a pod deleted by force is not listed beside its successor") {
  const std::string leaving_uid = GENERATE("a", "z");
  auto leaving =
      std::make_shared<Pod>(*ClusterPod("web", "", "initContainers: [{name: old, image: i, restartPolicy: Always}]"));
  leaving->uid = PodUid(leaving_uid);
  pods.Add(leaving);
  pods.views.at(leaving->uid).stage = PodStage::kStopping;
  pods.views.at(leaving->uid).wanted = false;
  pods.Add(ClusterPod("web"));
  const auto listed = Call(podresources::kList);
  REQUIRE(listed->pods_size() == 1);
  CHECK(listed->pods(0).containers(0).name() == "app");
}

TEST_CASE_METHOD(ListerRig, "ten calls at once are answered, and then one each 10 ms") {
  for (int call = 0; call < 10; ++call) CHECK(Call(podresources::kList));
  CHECK(Call(podresources::kGetAllocatable).status() == rpc::StatusCode::kResourceExhausted);
  clock.RunFor(10ms);
  CHECK(Call(podresources::kList));
}

}  // namespace
}  // namespace podloop
