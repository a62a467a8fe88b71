#include <sys/stat.h>

#include "runtime/mounters/filesystem.h"
#include "test/runtime/mounters/rig.h"

namespace podloop {
namespace {

// A blank loop device on a file of the test's.
struct DiskRig : MounterRig {
  DiskRig() {
    if (!PathExists("/dev/loop-control")) FAIL("skipped: mounting needs root and loop devices");
    device = Shell(fmt::format("truncate -s 16M {0}; losetup --find --show {0}", folder / "disk.img"));
    disk.source = LocalVolume{device};
  }
  DiskRig(const DiskRig&) = delete;
  DiskRig& operator=(const DiskRig&) = delete;
  ~DiskRig() { std::ignore = Await(loop, RunCommand(loop, {.arguments = {"losetup", "--detach", device}})); }

  std::string Checksum() { return Shell("cksum < " + device); }
  std::string PlaceOf(const std::string& uid) const {
    return folder / ("root/pods/" + uid + "/volumes/kubernetes.io~local-volume/disk");
  }

  std::string device;
  PersistentVolume disk{.name = "disk"};
  const std::string shared = folder / "root/plugins/kubernetes.io/local-volume/mounts/disk";
};

gid_t GroupOf(const std::string& path) {
  struct stat there{};
  REQUIRE(stat(path.c_str(), &there) == 0);
  return there.st_gid;
}

}  // namespace

TEST_CASE("only a device with no signature may be formatted") {
  const auto [status, output, wanted, verdict] = GENERATE(table<int, std::string, std::string, std::string>({
      {2, "", "xfs", ""},
      {0, "PART_ENTRY_SCHEME=gpt\n", "", ""},
      {0, "TYPE=xfs\nUSAGE=filesystem\n", "", "xfs"},
      {0, "TYPE=ext3\nUSAGE=filesystem\n", "ext4", "ext4"},
      {0, "TYPE=xfs\nUSAGE=filesystem\n", "ext4", "it holds xfs and fsType is ext4, so it is left alone"},
      {0, "TYPE=crypto_LUKS\nUSAGE=crypto\n", "", "it holds crypto_LUKS, and is left alone"},
      {0, "PTTYPE=gpt\n", "", "it holds a gpt partition table, and is left alone"},
      {8, "", "", "`blkid` failed: it exited with status 8"},
  }));
  const Result<std::string> type = JudgeProbe({.status = status, .output = output}, wanted);
  CHECK((type ? *type : type.error().message) == verdict);
}

TEST_CASE_METHOD(DiskRig, "a blank device is formatted once, shared by its pods and unmounted after the last",
                 "[.mount]") {
  disk.mount_options = {"noexec"};
  REQUIRE(SetUp(Claiming("a", disk, false, 4242)) == PlaceOf("a"));
  REQUIRE(WriteFile(PlaceOf("a") + "/data", "kept", 0644));
  CHECK(GroupOf(PlaceOf("a") + "/data") == 4242);
  CHECK_THAT(Shell("findmnt -no FSTYPE,OPTIONS " + PlaceOf("a")), Contains("ext4") && Contains("noexec"));
  RestartAgent();
  REQUIRE(SetUp(Claiming("b", disk, false, 7)) == PlaceOf("b"));
  CHECK(GroupOf(PlaceOf("b") + "/data") == 4242);
  CHECK(TearDown("a").empty());
  CHECK(IsMountPoint(shared));
  RestartAgent();
  CHECK(TearDown("b").empty());
  CHECK(!AnythingMounted());

  REQUIRE(SetUp(Claiming("c", disk)) == PlaceOf("c"));
  CHECK(Contents(PlaceOf("c") + "/data") == "kept");
  CHECK(Runs("mkfs") == 1);
  CHECK(Runs("fsck -a") == 1);
  // As if an agent had died between unbinding and unmounting.
  REQUIRE(Unmount(PlaceOf("c")));
  RestartAgent();
  CHECK(TearDown("unrelated").empty());
  CHECK(RunUntil(loop, [&] { return !PathExists(shared); }));
}

TEST_CASE_METHOD(DiskRig, "pods that start together format a device once", "[.mount]") {
  Outcome<Result<BoundVolume>> first;
  Condition ended(loop);
  TaskGroup tasks;
  tasks.Spawn(StoreOutcome(local->SetUp(Claiming("a", disk)), first, ended));
  CHECK(SetUp(Claiming("b", disk)) == PlaceOf("b"));
  CHECK(SetUp(Claiming("a", disk)) == PlaceOf("a"));
  CHECK(Runs("mkfs") == 1);
  CHECK((TearDown("a") + TearDown("b")).empty());
  CHECK(!AnythingMounted());
}

TEST_CASE_METHOD(DiskRig, "a device that holds anything is never formatted", "[.mount]") {
  const auto [fill, words] = GENERATE(table<std::string, std::string>({
      {"printf x | dd status=none conv=fsync bs=1 seek=9000001 of=", "is not blank"},
      {"printf x | dd status=none conv=fsync bs=1 seek=16777215 of=", "is not blank"},
      {"mkswap -q ", "it holds swap"},
      {"mkfs.ext4 -q ", "it holds ext4 and fsType is xfs"},
  }));
  Shell(fill + device);
  const std::string before = Checksum();
  disk.source = LocalVolume{device, "xfs"};
  CHECK_THAT(SetUp(Claiming("a", disk)), Contains(words));
  CHECK(TearDown("a").empty());
  CHECK(Runs("mkfs") == 0);
  CHECK(Checksum() == before);
}

TEST_CASE_METHOD(DiskRig, "a reader neither formats nor writes, and does not keep a writer out", "[.mount]") {
  CHECK_THAT(SetUp(Claiming("early", disk, /*read_only=*/true)), Contains("a read-only volume is not formatted"));
  Shell("mkfs.ext4 -q " + device);
  REQUIRE(SetUp(Claiming("reader", disk, /*read_only=*/true)) == PlaceOf("reader"));
  CHECK(Runs("fsck") == 0);
  REQUIRE(SetUp(Claiming("writer", disk)) == PlaceOf("writer"));
  CHECK(WriteFile(PlaceOf("writer") + "/data", "", 0644));
  CHECK(!WriteFile(PlaceOf("reader") + "/data", "", 0644));
  CHECK((TearDown("reader") + TearDown("writer")).empty());
  CHECK(!AnythingMounted());
}

TEST_CASE_METHOD(DiskRig, "a raw device is linked and held for each pod, and never written to", "[.mount]") {
  Shell("printf data | dd status=none conv=fsync of=" + device);
  const std::string before = Checksum();
  disk.block = true;
  const std::string link = folder / "root/pods/a/volumeDevices/kubernetes.io~local-volume/disk";
  const std::string bound = folder / "root/plugins/kubernetes.io~local-volume/volumeDevices/disk/a";
  for (int life = 0; life < 2; ++life) {
    CHECK(SetUp(Claiming("a", disk)) == link);
    RestartAgent();
  }
  CHECK(Shell("head -c 4 " + link) == "data");
  CHECK(IsMountPoint(bound));
  CHECK(Shell("losetup --associated " + device + " | wc -l") == "1");
  CHECK_THAT(SetUp(Claiming("b", disk)), Contains("pods/b/volumeDevices"));
  CHECK(TearDown("a").empty());
  CHECK(IsMountPoint(ParentOf(bound) + "/b"));
  CHECK(TearDown("b").empty());
  CHECK(!AnythingMounted());
  CHECK(!PathExists(ParentOf(bound)));
  CHECK(Shell("losetup --associated " + device).empty());
  CHECK(Checksum() == before);
}

TEST_CASE_METHOD(MounterRig, "a local folder is used where it lies, unless it has mount options", "[.mount]") {
  const std::string data = folder.Write("disk/data", "kept");
  PersistentVolume volume{.name = "disk", .source = LocalVolume{folder / "disk"}};
  CHECK(SetUp(Claiming("a", volume)) == folder / "disk");
  CHECK(ran.empty());
  volume.mount_options = {"noexec"};
  const std::string place = SetUp(Claiming("b", volume));
  CHECK(Contents(place + "/data") == "kept");
  CHECK_THAT(Shell("findmnt -no OPTIONS " + place), Contains("noexec"));
  CHECK((TearDown("a") + TearDown("b")).empty());
  CHECK(!AnythingMounted());
  CHECK(Contents(data) == "kept");

  volume.block = true;
  CHECK_THAT(SetUp(Claiming("c", volume)), Contains("not a block device"));
  CHECK_THAT(SetUp(Claiming("d", {.name = "file", .source = LocalVolume{data}})), Contains("neither a folder nor"));
}

}  // namespace podloop
