// A plugin over real gRPC.

#include "agent/plugins/devices/device_allocator.h"
#include "agent/plugins/devices/methods.h"
#include "agent/plugins/devices/registration_socket.h"
#include "api/reason.h"
#include "base/rpc/client.h"
#include "test/fakedevices/fake_device_plugin.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

namespace dp = deviceplugin;

template <class Repeated>
DeviceIds IdSet(const Repeated& ids) {
  DeviceIds set(ids.begin(), ids.end());
  CHECK(std::ssize(set) == ids.size());
  return set;
}

Task<rpc::Answer<dp::Options>> ServeOptions(FakeDevicePlugin& plugin, const rpc::Empty& /*request*/) {
  const auto options = co_await plugin.GetOptions();
  if (!options) co_return options.error();
  dp::Options reply;
  reply.set_wants_pre_start(options->wants_pre_start);
  reply.set_has_preferences(options->has_preferences);
  co_return reply;
}

Task<rpc::Answer<void>> ServeList(FakeDevicePlugin& plugin, const rpc::Empty& /*request*/,
                                  rpc::Sink<dp::Listing> send) {
  co_return co_await plugin.ListAndWatch([&](const DeviceList& list) {
    dp::Listing reply;
    for (const auto& [id, device] : list) {
      dp::Listing::Entry& entry = *reply.add_devices();
      entry.set_id(id);
      entry.set_health(device.healthy ? "Healthy" : "anything else");
      for (const int64_t node : device.numa_nodes) entry.mutable_topology()->add_nodes()->set_id(node);
    }
    send(reply);
  });
}

Task<rpc::Answer<dp::IdsByContainer>> ServePreferred(FakeDevicePlugin& plugin, const dp::Choices& request) {
  if (request.containers_size() != 1) co_return Error{"one container at a time"};
  const dp::Choices::Choice& choice = request.containers(0);
  const DeviceWish wish{IdSet(choice.available()), IdSet(choice.included()), static_cast<size_t>(choice.size())};
  const auto ids = co_await plugin.GetPreferredAllocation(wish);
  if (!ids) co_return ids.error();
  dp::IdsByContainer reply;
  reply.add_containers()->mutable_ids()->Add(ids->begin(), ids->end());
  co_return reply;
}

Task<rpc::Answer<dp::Grants>> ServeAllocate(FakeDevicePlugin& plugin, const dp::IdsByContainer& request) {
  if (request.containers_size() != 1) co_return Error{"one container at a time"};
  const auto grant = co_await plugin.Allocate(IdSet(request.containers(0).ids()));
  if (!grant) co_return grant.error();
  dp::Grants reply;
  reply.add_containers(*grant);
  co_return reply;
}

Task<rpc::Answer<rpc::Empty>> ServePreStart(FakeDevicePlugin& plugin, const dp::Ids& request) {
  const Status done = co_await plugin.PreStartContainer(IdSet(request.ids()));
  if (!done) co_return done.error();
  co_return rpc::Empty();
}

struct WireRig {
  WireRig() { StartAgent(); }
  ~WireRig() { CHECK(plugin.violations.empty()); }

  void StartAgent() {
    agent_socket.reset();
    devices.emplace(loop, node, DeviceLedger::Disks{CheckpointFolder(root.path()), CheckpointFolder(root.path())},
                    GrpcDevicePlugins(loop), [] {});
    agent_socket = std::move(*ServeDeviceRegistration(loop, folder, devices->plugins()));
  }
  void Listen() {
    rpc::Service service;
    service.Add(dp::kGetOptions, std::bind_front(ServeOptions, std::ref(plugin)));
    service.Add(dp::kListAndWatch, std::bind_front(ServeList, std::ref(plugin)));
    service.Add(dp::kGetPreferred, std::bind_front(ServePreferred, std::ref(plugin)));
    service.Add(dp::kAllocate, std::bind_front(ServeAllocate, std::ref(plugin)));
    service.Add(dp::kPreStart, std::bind_front(ServePreStart, std::ref(plugin)));
    plugin_socket = std::move(*rpc::Server::Listen(loop, folder + "/gpu.sock", std::move(service)));
  }
  rpc::Answer<rpc::Empty> Register(const char* version = "v1beta1", const char* endpoint = "gpu.sock",
                                   const char* resource = "vendor.test/gpu") {
    dp::Registration request;
    request.set_version(version);
    request.set_endpoint(endpoint);
    request.set_resource(resource);
    rpc::Client client(loop, folder + "/kubelet.sock", "the agent");
    return Await(loop, client.Call(dp::kRegister, request, 1min));
  }
  void AwaitHealthy(int count) {
    REQUIRE(RunUntil(loop, [&] { return node.devices.at("vendor.test/gpu").healthy == count; }));
  }
  Status Reserve() { return Await(loop, devices->Reserve(pod, Occasion::kNewSandbox)); }

  TempFolder root;
  std::string folder = root / "device-plugins";
  UvLoop loop;
  NodeFacts node;
  FakeDevicePlugin plugin{loop, {{"a", {true}}, {"b", {true, {1}}}, {"c", {false}}, {"\xff", {true}}}};
  std::unique_ptr<rpc::Server> plugin_socket;
  std::optional<DeviceAllocator> devices;
  std::unique_ptr<rpc::OnDemandServer> agent_socket;
  PodPtr pod = PodFromYaml(
      "{apiVersion: v1, kind: Pod, metadata: {name: web}, "
      "spec: {containers: [{name: app, image: i, resources: {limits: {vendor.test/gpu: 1}}}]}}");
};

TEST_CASE_METHOD(WireRig, "a plugin registers, lists, allocates and prepares") {
  plugin.options = {.wants_pre_start = true, .has_preferences = true};
  plugin.favourites = {"b"};
  Timer late(loop, [this] { Listen(); });
  late.Start(50ms);
  REQUIRE(Register());
  AwaitHealthy(2);
  CHECK(node.devices.at("vendor.test/gpu").capacity == 3);
  REQUIRE(Reserve());
  REQUIRE(Await(loop, devices->BeforeCreate(pod, "app")));
  CHECK(plugin.calls == FakeDevicePlugin::Calls{"GetPreferredAllocation a,b", "Allocate b", "PreStartContainer b"});
  Holdings holdings;
  devices->Describe(*pod, pod->spec.containers[0], holdings);
  CHECK(holdings.devices == std::vector<PluginDevice>{{"vendor.test/gpu", "b", {1}}});
  plugin.SetHealth("c", true);
  AwaitHealthy(3);
  plugin_socket.reset();
  AwaitHealthy(0);
  CHECK(Reserve().error().reason == Reason::kDevicePluginUnavailable);
}

TEST_CASE_METHOD(WireRig, "a new agent removes the sockets alone, and knows what was handed out") {
  Listen();
  REQUIRE(Register());
  AwaitHealthy(2);
  REQUIRE(Reserve());
  const std::string notes = root.Write("device-plugins/notes", "kept");
  CHECK(HasDevicePluginAgent(folder));
  agent_socket.reset();
  CHECK_FALSE(HasDevicePluginAgent(folder));
  StartAgent();
  CHECK_FALSE(PathExists(folder + "/gpu.sock"));
  CHECK(PathExists(notes));
  CHECK(devices->Holds(pod->uid));
  CHECK(node.devices.at("vendor.test/gpu") == DeviceOffer{.usable = 1});
  Listen();
  REQUIRE(Register());
  AwaitHealthy(2);
}

TEST_CASE_METHOD(WireRig, "a registration that breaks the contract is refused") {
  Listen();
  CHECK(Register("v1alpha").Is(Code::kInvalid));
  for (const char* endpoint : {"", "../device-plugins/gpu.sock"})
    CHECK(Register("v1beta1", endpoint).Is(Code::kInvalid));
  for (const char* name : {"", "cpu", "kubernetes.io/gpu", "requests.vendor.test/gpu", "vendor.test/a b", "a/b/c"}) {
    CHECK(Register("v1beta1", "gpu.sock", name).Is(Code::kInvalid));
  }
  plugin.fault = [](auto&&...) { return FakeDevicePlugin::Fault{.error = Error{"no driver"}}; };
  CHECK(Register().error().message == "GetDevicePluginOptions: no driver");
  CHECK(node.devices.empty());
}

TEST_CASE_METHOD(WireRig, "an answer to Allocate that cannot be used is an error") {
  const bool huge = GENERATE(false, true);
  plugin.more_grant = std::string(huge ? 2 << 20 : 1, '\xff');
  Listen();
  REQUIRE(Register());
  AwaitHealthy(2);
  CHECK(Reserve().error().message == std::string("device plugin vendor.test/gpu: Allocate: its answer ") +
                                         (huge ? "is larger than 1 MiB" : "cannot be decoded"));
}

}  // namespace
}  // namespace podloop
