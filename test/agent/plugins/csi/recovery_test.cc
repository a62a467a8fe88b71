// What an earlier agent has left, and mounts that are not as their records say.

#include <sys/stat.h>

#include "runtime/volumes/mounts.h"
#include "test/agent/plugins/csi/rig.h"

namespace podloop::csi {
namespace {

TEST_CASE_METHOD(GrpcRig, "what the kubelet left is undone only when its pod is released") {
  std::filesystem::copy(kSamples, layout.root, std::filesystem::copy_options::recursive);
  fake.Patch({"nodes", "", "node"}, Json(fmt::format("{{'status': {{'volumesInUse': ['{0}', '{0}-gone']}}}}", kInUse)));
  StartAgent();
  Register();
  CHECK(Until([&] { return controller.InUse() == Strings{std::string(kInUse)}; }));
  CHECK(TearDown("another"));
  CHECK(driver.calls.empty());
  CHECK(TearDown("b"));
  CHECK(Until([&] { return controller.InUse().empty(); }));
  CHECK(driver.calls == Strings{"Unpublish", "Unstage"});
  CHECK(Files().empty());
}

TEST_CASE_METHOD(GrpcRig, "a staging whose pods have all gone is found and undone") {
  std::filesystem::copy(kSamples, layout.root, std::filesystem::copy_options::recursive);
  std::filesystem::remove_all(layout.Pods());
  StartAgent();
  Register();
  CHECK(Until([&] { return Files().empty(); }));
  CHECK(driver.calls == Strings{"Unstage"});
}

TEST_CASE_METHOD(SimRig, "a folder that cannot be read holds up no other pod, and keeps every volume in use") {
  std::filesystem::create_directories(layout.Pods());
  std::filesystem::create_symlink("loop", layout.Pods() + "/loop");
  folder.Write("root/pods/stray-file", "");
  StartAgent();
  loop.RunFor(1s);
  fake.Patch({"nodes", "", "node"}, Json(fmt::format("{{'status': {{'volumesInUse': ['{}-unknown']}}}}", kInUse)));
  Register();
  CHECK(SetUp(ClaimOf("a")));
  CHECK(TearDown("a"));
  loop.RunFor(1min);
  CHECK(controller.InUse().size() == 1);
}

// Its driver mounts for real.
struct MountingRig : SimRig {
  MountingRig() {
    RequireMounts();
    REQUIRE(mount("node", folder.path().c_str(), "tmpfs", 0, nullptr) == 0);
    folder.Write("disk/file", "precious");
    also = [this](const FakeDriver::Work& work) {
      if (work.verb == Verb::kUnpublish || work.verb == Verb::kUnstage) {
        CHECK(Unmount(work.path));
      } else if (!IsMountPoint(work.path)) {
        CHECK(mount((folder / "disk").c_str(), work.path.c_str(), nullptr, MS_BIND, nullptr) == 0);
      }
    };
    Register();
  }
  ~MountingRig() {
    CHECK(Contents(folder / "disk/file") == "precious");
    umount2(folder.path().c_str(), MNT_DETACH);
  }
};

TEST_CASE_METHOD(MountingRig, "a running pod keeps its mount through a restart, with no driver", "[.mount]") {
  const VolumeRequest request = ClaimOf("a", ", 'fsType': 'ext4'", "", "securityContext: {fsGroup: 2000}");
  const std::string target = SetUp(request)->host_path.path;
  struct stat file{};
  CHECK((stat((target + "/file").c_str(), &file) == 0 && file.st_gid == 2000));
  const bool rebooted = GENERATE(false, true);
  if (rebooted) {
    REQUIRE(Unmount(target));
    driver.Reboot();
    driver.SetUp(true);
  }
  StartAgent();
  CHECK_FALSE(SetUp(request));
  folder.Write("root/pods/a/containers/app/0", "");
  StartAgent();
  CHECK(static_cast<bool>(SetUp(request)) == !rebooted);
  Register();
  loop.RunFor(1min);
  CHECK(driver.calls == Strings{"Stage", "Publish", "Stage", "Publish"});
  CHECK(IsMountPoint(target));
}

TEST_CASE_METHOD(MountingRig, "a mount whose record is lost is not unstaged, and its pod mends it", "[.mount]") {
  fake.Patch({"nodes", "", "node"}, Json("{'status': {'volumesInUse': ['kubernetes.io/fc/x']}}"));
  const std::string target = SetUp(ClaimOf("a"))->host_path.path;
  REQUIRE(WriteFile(ParentOf(target) + "/vol_data.json", "{", 0644));
  StartAgent();
  Register();
  loop.RunFor(5min);
  CHECK(driver.calls == Strings{"Stage", "Publish"});
  CHECK_THAT(TearDown("a").error().message, Contains("unmount it by hand"));
  CHECK(SetUp(ClaimOf("a")));
  CHECK(TearDown("a"));
  CHECK(Until([&] { return Files().empty(); }));
  CHECK(controller.InUse() == Strings{"kubernetes.io/fc/x"});
}

TEST_CASE_METHOD(MountingRig, "a staging whose record is lost is undone, or else stays in use", "[.mount]") {
  const bool pod_names_it = GENERATE(true, false);
  const std::string target = SetUp(ClaimOf("a"))->host_path.path;
  fake.Patch({"nodes", "", "node"}, Json(fmt::format("{{'status': {{'volumesInUse': ['{}']}}}}", kInUse)));
  std::filesystem::remove(layout.RecordFolder({TheVolume()}) + "/vol_data.json");
  if (!pod_names_it) {
    REQUIRE(Unmount(target));
    std::filesystem::remove_all(layout.Pods());
  }
  StartAgent();
  Register();
  CHECK(TearDown("a"));
  loop.RunFor(5min);
  CHECK(IsMountPoint(layout.StagingPath({TheVolume()})) == !pod_names_it);
  CHECK(controller.InUse() == (pod_names_it ? Strings() : Strings{std::string(kInUse)}));
}

TEST_CASE_METHOD(MountingRig, "a driver that says it has unmounted is not taken at its word", "[.mount]") {
  const std::string target = SetUp(ClaimOf("a"))->host_path.path;
  also = {};
  CHECK_THAT(TearDown("a").error().message, Contains("is still mounted"));
  CHECK(PathExists(ParentOf(target) + "/vol_data.json"));
  CHECK(driver.staged.size() == 1);
}

}  // namespace
}  // namespace podloop::csi
