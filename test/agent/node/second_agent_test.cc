#include <filesystem>

#include "agent/node/runtime_lock.h"
#include "agent/node/runtime_owner.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

TEST_CASE("one agent at a time has a runtime, and the lock speaks for one that is down") {
  const TempFolder folder;
  const std::string socket = folder / "run/cri.sock";
  RuntimeLock second(folder / "b");
  {
    RuntimeLock first(folder / "a");
    REQUIRE(first.Take(socket));
    CHECK_THAT(second.Take(socket).error().message, Contains("another podloop"));
    std::filesystem::remove_all(folder / "run");
    REQUIRE(first.Take(socket));
    first.Sign();
    CHECK_THAT(second.Take(socket).error().message, Contains("--root-dir " + folder / "a"));
    CHECK(RuntimeLock(folder / "c").Take(folder / "run/other.sock"));
  }
  REQUIRE(second.Take(socket));
  CHECK(second.AbsentOwner().empty());
  folder.Write("a/pods/uid/etc-hosts", "");
  CHECK(second.AbsentOwner() == folder / "a");
  folder.Write("b/pods/uid/etc-hosts", "");
  CHECK(second.AbsentOwner().empty());
}

TEST_CASE("the runtime's containers tell whose they are") {
  SimLoop loop;
  const TempFolder folder;
  FakeRuntime runtime(loop);
  const auto owner_seen_by = [&](const char* root) {
    return loop.Await(OtherOwnerOfPods(loop, runtime, folder / root));
  };
  CHECK(owner_seen_by("b")->empty());

  const cri::SandboxConfig sandbox{.metadata = {"web", "default", PodUid("uid")}};
  const cri::ContainerConfig container{.name = "app",
                                       .image_ref = runtime.AddImage("app:1").id,
                                       .mounts = {{"/etc/hosts", folder.Write("a/pods/uid/etc-hosts", "")}},
                                       .labels = {{std::string(cri::kPodUidLabel), "uid"}}};
  REQUIRE(loop.Await(runtime.CreateContainer(*loop.Await(runtime.RunSandbox(sandbox)), container, sandbox)));
  runtime.Reboot();
  CHECK(owner_seen_by("a")->empty());
  CHECK(*owner_seen_by("b") == folder / "a");

  SECTION("but a folder may have been moved") {
    std::filesystem::rename(folder / "a", folder / "b");
    CHECK(owner_seen_by("b")->empty());
  }
  SECTION("or erased") {
    std::filesystem::remove_all(folder / "a");
    CHECK(owner_seen_by("a")->empty());
  }
  SECTION("and silence is no answer") {
    runtime.SetUp(false);
    CHECK_FALSE(owner_seen_by("b"));
  }
}

}  // namespace
}  // namespace podloop
