#include "runtime/cri/cri_client.h"

#include "runtime/cri/containerd_config.h"
#include "test/fakecri/fake_runtime.h"
#include "test/fakecri/server/cri_service.h"
#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {

TEST_CASE("a CRI call ends at the request timeout, and a stop has its grace period on top") {
  UvLoop loop;
  const TempFolder folder;
  FakeRuntime fake(loop);
  fake.latency = 300ms;
  const auto server = rpc::Server::Listen(loop, folder / "a", CriService(fake));
  CriClient client(loop, {.endpoint = folder / "a", .request_timeout = 50ms});
  CHECK(Await(loop, client.Version()).Is(Code::kTimeout));
  CHECK_FALSE(Await(loop, client.StopContainer(ContainerId("absent"), 30s)).Is(Code::kTimeout));
}

TEST_CASE("CRI-O's events end without an error, and its containers are listed by their images' ids") {
  UvLoop loop;
  const TempFolder folder;
  FakeRuntime fake(loop);
  fake.dialect = FakeDialect::kCrio;
  const cri::Image image = fake.AddImage("app:1");
  const auto server = rpc::Server::Listen(loop, folder / "a", CriService(fake));
  CriClient client(loop, {.endpoint = folder / "a"});
  CHECK(Await(loop, client.WatchEvents([](const PodUid&, const ContainerId&) {})));

  const cri::SandboxConfig config{.metadata = {.name = "web", .uid = PodUid("uid")}};
  const SandboxId sandbox = *Await(loop, client.RunSandbox(config));
  CHECK(*Await(loop, client.RunSandbox(config)) == sandbox);
  CHECK(Await(loop, client.SandboxStatus(sandbox, /*verbose=*/true))->pid == 0);
  const ContainerId id = *Await(loop, client.CreateContainer(sandbox, {.name = "app", .image_ref = image.id}, config));
  CHECK(Await(loop, client.ListContainers({}))->at(0).image_ref == image.id);
  const cri::ContainerStatus status = *Await(loop, client.ContainerStatus(id, /*verbose=*/false));
  CHECK(status.image_ref == image.digests.at(0));
  CHECK(status.image_id == image.id);
}

TEST_CASE("CRI events arrive, images can have a socket of their own, and text need not be UTF-8") {
  UvLoop loop;
  const TempFolder folder;
  FakeRuntime containers(loop);
  FakeRuntime images(loop);
  containers.has_events = true;
  images.AddImage("app:1");
  const auto first = rpc::Server::Listen(loop, folder / "a", CriService(containers));
  const auto second = rpc::Server::Listen(loop, folder / "b", CriService(images));
  CriClient client(loop, {.endpoint = "unix://" + folder / "a", .image_endpoint = folder / "b"});
  CHECK(Await(loop, client.ImageStatus("app:1"))->tags.at(0) == "docker.io/library/app:1");

  std::vector<PodUid> heard;
  Outcome<Status> end;
  Condition ended(loop);
  TaskGroup tasks;
  tasks.Spawn(
      StoreOutcome(client.WatchEvents([&](PodUid pod, const ContainerId&) { heard.push_back(pod); }), end, ended));
  REQUIRE(RunUntil(loop, [&] { return containers.calls(Operation::kWatchEvents) == 1; }));
  const StringMap labels = {{"odd", "\xc3\x28"}};
  const auto id = Await(loop, client.RunSandbox({.metadata = {"web", "shop", PodUid("u1")}, .labels = labels}));
  CHECK(Await(loop, client.SandboxStatus(*id, false))->labels == labels);
  CHECK(RunUntil(loop, [&] { return heard == std::vector{PodUid("u1")}; }));
  containers.SetUp(false);
  CHECK(RunUntil(loop, [&] { return end && end->Is(Code::kUnavailable); }));
}

TEST_CASE("no call reaches a runtime whose connection has not passed the check") {
  UvLoop loop;
  const TempFolder folder;
  FakeRuntime fake(loop);
  const auto server = rpc::Server::Listen(loop, folder / "a", CriService(fake));
  Status verdict = Error{"it is another's"};
  int checks = 0;
  CriClient client(loop, {.endpoint = folder / "a"}, [&](int /*socket*/) {
    ++checks;
    return Offload(loop, [verdict] { return verdict; });
  });
  const auto refused = Await(loop, client.Version());
  CHECK(refused.Is(Code::kUnavailable));
  CHECK_THAT(refused.error().message, Contains("it is another's"));
  CHECK(fake.calls(Operation::kVersion) == 0);
  verdict = {};
  CHECK((Await(loop, client.Version()) && Await(loop, client.Version())));
  CHECK(checks == 2);
}

TEST_CASE("containerd's configuration shows its cgroup driver") {
  using enum CgroupDriver;
  const auto [handler, want] = GENERATE(table<std::string, std::optional<CgroupDriver>>({
      {R"({"runtimeType": "io.containerd.runc.v2", "options": {"SystemdCgroup": true}})", kSystemd},
      {R"({"runtimeType": "io.containerd.runc.v2", "options": {"systemdCgroup": true}})", kSystemd},
      {R"({"runtimeType": "io.containerd.runc.v2", "options": {"SystemdCgroup": false}})", kCgroupfs},
      {R"({"runtimeType": "io.containerd.runc.v2", "options": null})", kCgroupfs},
      {R"({"runtimeType": "io.containerd.runtime.v1.linux"})", kSystemd},
      {R"({"runtimeType": "io.containerd.runsc.v1"})", std::nullopt},
      {"null", std::nullopt},
  }));
  const std::string config =
      R"({"systemdCgroup": true, "containerd": {"defaultRuntimeName": "b", "runtimes": {"a": {}, "b": )" + handler +
      "}}}";
  CHECK(cri::CgroupDriverIn(cri::ContainerdConfig({.info = {{"config", config}}})) == want);
}

TEST_CASE("the pid is read from the top level of a runtime's verbose JSON only") {
  const auto [info, pid] = GENERATE(table<std::string, int>({
      {R"({"sandboxID":"a","pid":42,"removing":false})", 42},
      {R"({"config":{"pid":1,"x":[{"pid":2}]}, "pid" : 43 })", 43},
      {R"({"note":"\"pid\":7 } \\","kind":"pid","pid":44})", 44},
      {R"({"spec":{"pid":1}})", 0},
      {R"({"pid":"many"})", 0},
      {R"({"pid)", 0},
      {"", 0},
  }));
  UvLoop loop;
  const TempFolder folder;
  FakeRuntime fake(loop);
  fake.verbose_info = [text = info](const std::string&) { return text; };
  const auto server = rpc::Server::Listen(loop, folder / "a", CriService(fake));
  CriClient client(loop, {.endpoint = folder / "a"});
  CHECK(Await(loop, client.SandboxStatus(*Await(loop, fake.RunSandbox({})), true))->pid == pid);
}

}  // namespace podloop
