#include <filesystem>

#include "runtime/volumes/mount_table.h"
#include "test/runtime/host/host_fixture.h"

namespace podloop {
namespace {

void MountAt(const std::string& point, const std::string& source, unsigned long flags) {
  std::filesystem::create_directories(point);
  REQUIRE(mount(source.c_str(), point.c_str(), "tmpfs", flags, nullptr) == 0);
}

// All of its folder is one shared mount, as on a node.
struct SharedFixture : HostFixture {
  SharedFixture() {
    RequireMounts();
    MountAt(folder.path(), "node", 0);
    MountAt(folder.path(), "", MS_SHARED);
    MountAt(folder / "data/disk", "disk", 0);
    folder.Write("data/file", "kept");
    folder.Write("data/disk/file", "kept");
  }
  SharedFixture(const SharedFixture&) = delete;
  SharedFixture& operator=(const SharedFixture&) = delete;
  ~SharedFixture() { umount2(folder.path().c_str(), MNT_DETACH); }

  bool DataIsWhole() const {
    return Contents(folder / "data/file") + Contents(folder / "data/disk/file") == "keptkept";
  }
  static PodPtr PodThatMounts(std::string_view medium = "") {
    return PodWith(
        "securityContext: {privileged: true}, "
        "volumeMounts: [{name: v, mountPath: /v, mountPropagation: Bidirectional}]",
        fmt::format("volumes: [{{name: v, emptyDir: {{{}}}}}]", medium));
  }
};

TEST_CASE_METHOD(SharedFixture, "mounts that a pod left in its emptyDir go, and their originals stay", "[.mount]") {
  const PodPtr pod = PodThatMounts(GENERATE("", "medium: Memory"));
  const std::string place = GENERATE("", "/a b/deep");
  REQUIRE(Prepare(pod));
  MountAt(PathOf(pod) + place, folder / "data", MS_BIND | MS_REC);
  if (!place.empty()) {
    for (int layer = 0; layer < 3; ++layer) MountAt(PathOf(pod) + "/a b", "cover", 0);
  }
  RestartAgent();
  CHECK(loop.Await(host->Release(pod->uid)));
  CHECK(loop.Await(host->Remove(pod->uid)));
  CHECK(Listed().empty());
  CHECK(DataIsWhole());
}

TEST_CASE_METHOD(SharedFixture, "a mount stays if a disk of the machine's would go with it", "[.mount]") {
  const PodPtr pod = PodThatMounts();
  REQUIRE(Prepare(pod));
  std::filesystem::create_directories(folder / "later");
  MountAt(PathOf(pod) + "/in", folder / "later", MS_BIND);
  MountAt(folder / "later", "disk", 0);
  const std::string file = folder.Write("later/file", "kept");
  CHECK_THAT(loop.Await(host->Remove(pod->uid)).error().message, Contains("/in is left mounted"));
  CHECK(Contents(file) == "kept");
  REQUIRE(Unmount(folder / "later"));
  CHECK(loop.Await(host->Remove(pod->uid)));
}

TEST_CASE_METHOD(SharedFixture, "a mount in an emptyDir stays if the pod cannot have made it", "[.mount]") {
  const PodPtr pod = PodWithVolume("emptyDir: {}");
  REQUIRE(Prepare(pod));
  MountAt(PathOf(pod) + "/in", folder / "data", MS_BIND);
  CHECK_FALSE(loop.Await(host->Remove(pod->uid)));
  CHECK(Contents(PathOf(pod) + "/in/file") == "kept");
}

TEST_CASE_METHOD(SharedFixture, "a disk that was mounted below a sub-path neither blocks nor goes", "[.mount]") {
  const PodPtr pod = PodWith("volumeMounts: [{name: v, mountPath: /v, subPath: part}]",
                             fmt::format("volumes: [{{name: v, hostPath: {{path: {}}}}}]", folder / "data"));
  REQUIRE(Prepare(pod));
  const std::string target = Configure(pod)->mounts.at(0).host_path;
  MountAt(folder / "data/part/usb", "usb", 0);
  const std::string file = folder.Write("data/part/usb/file", "kept");
  REQUIRE(Contents(target + "/usb/file") == "kept");
  CHECK(loop.Await(host->Remove(pod->uid)));
  CHECK(Contents(file) == "kept");
}

TEST_CASE("a cover may go unless what it covers is a shared folder of the machine's") {
  const auto [beneath, goes] = GENERATE(table<std::string, bool>({
      {"/mnt /pods/u/v/x rw shared:1", false},
      {"/mnt /pods/u/v/x rw shared:9", true},
      {"/mnt /pods/u/v/x rw master:1", true},
      {"/pods/u/containers/app/0 /pods/u/v/x rw shared:1", true},
  }));
  const UnmountRound round =
      PlanUnmounts(fmt::format("1 0 8:1 / / rw shared:1 - ext4 a rw\n2 1 8:1 {} - ext4 a rw\n"
                               "3 2 8:2 / /pods/u/v/x rw - ext4 b rw\n4 1 8:2 / /pods/u/v2 rw - ext4 b rw\n",
                               beneath),
                   "/pods/u/v", "/pods/u");
  CHECK(round.mounts == 2);
  CHECK((goes ? round.points : round.kept) == Strings{"/pods/u/v/x"});
}

TEST_CASE_METHOD(SharedFixture, "what the kubelet's other plugins keep in a pod's folder stays whole", "[.mount]") {
  const std::string record = GENERATE("volumes/kubernetes.io~csi/pv/vol_data.json", "volumes/kubernetes.io~nfs/v/file",
                                      "volumeDevices/kubernetes.io~csi/pv", "plugins/example.test~flex/v/state");
  const bool mounted = GENERATE(true, false);
  const std::string point = folder / "root/pods/old/volumes/kubernetes.io~csi/pv/mount";
  const std::string file = folder.Write("root/pods/old/" + record, "kept");
  if (mounted) MountAt(point, folder / "data", MS_BIND);
  const Strings own{folder.Write("root/pods/old/volumes/kubernetes.io~empty-dir/v/file", ""),
                    folder.Write("root/pods/old/plugins/kubernetes.io~empty-dir/v/ready", ""),
                    folder.Write("root/pods/old/etc-hosts", ""), folder.Write("logs/default_web_old/app/0.log", "")};
  // Were the pod deleted now, the cluster would go on to use a disk that is still mounted here.
  const Status released = loop.Await(host->Release(PodUid("old")));
  CHECK((released ? Reason::kNone : released.error().reason) == (mounted ? Reason::kFailedUnmount : Reason::kNone));
  CHECK_THAT(loop.Await(host->Remove(PodUid("old"))).error().message, EndsWith("is left alone"));
  CHECK(Contents(file) == "kept");
  CHECK(IsMountPoint(point) == mounted);
  CHECK(DataIsWhole());
  CHECK(std::ranges::none_of(own, PathExists));

  // As its plugin would.
  REQUIRE(Unmount(point));
  std::filesystem::remove(point);
  std::filesystem::remove(file);
  CHECK(loop.Await(host->Remove(PodUid("old"))));
  CHECK(Listed().empty());
}

}  // namespace
}  // namespace podloop
