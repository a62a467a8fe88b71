#include "test/runtime/mounters/rig.h"

namespace podloop {
namespace {

// The server is a folder.
struct NfsRig : MounterRig {
  NfsRig() {
    stand_in = [this](Strings& arguments) {
      if (arguments[0] == "mount") arguments = {"sh", "-c", mount_script, folder / "export", arguments.back()};
    };
  }

  std::string mount_script = R"(mount --bind "$0" "$1")";
  const std::string data = folder.Write("export/data", "kept");
  const std::string target = folder / "root/pods/a/volumes/kubernetes.io~nfs/share";
  const PersistentVolume share{
      .name = "share", .source = NfsVolume{"nfs.test", "/e"}, .mount_options = {"hard", "vers=4"}};
};

}  // namespace

TEST_CASE("an NFS server is a name or an address, and never an option") {
  const auto [server, path, wanted] = GENERATE(table<std::string, std::string, std::string>({
      {"nfs.test", "/a b", "nfs.test:/a b"},
      {"fd00::1", "/", "[fd00::1]:/"},
      {"[fd00::1]", "/", "[fd00::1]:/"},
      {"--bind", "/", ""},
      {"/etc/x", "/", ""},
      {"LABEL=x", "/", ""},
      {"", "/", ""},
      {"nfs.test", "relative", ""},
  }));
  const Result<std::string> source = NfsSource({server, path});
  CHECK((source ? *source : "") == wanted);
}

TEST_CASE_METHOD(NfsRig, "an NFS claim is mounted once, and a later agent unmounts it", "[.mount]") {
  const VolumeRequest request = Claiming("a", share, /*read_only=*/true, /*fs_group=*/7);
  CHECK(SetUp(request) == target);
  CHECK(Contents(target + "/data") == "kept");
  RestartAgent();
  CHECK(!Await(loop, nfs->SetUp(request))->honours_fs_group);
  CHECK(ran == Strings{"mount -t nfs -o hard,vers=4,ro nfs.test:/e " + target});

  REQUIRE(Unmount(target));
  CHECK(SetUp(request) == target);
  CHECK(IsMountPoint(target));

  RestartAgent();
  CHECK(TearDown("a").empty());
  CHECK(ran.back() == "umount " + target);
  CHECK(!PathExists(target));
  CHECK(Contents(data) == "kept");
}

TEST_CASE_METHOD(NfsRig, "an inline NFS volume goes by its own name and readOnly", "[.mount]") {
  const PodPtr pod = PodWith("", "volumes: [{name: v, nfs: {server: s, path: /e, readOnly: true}}]");
  CHECK(pod->unsupported.empty());
  const Result<BoundVolume> bound = Await(loop, nfs->SetUp({pod, pod->spec.volumes.data()}));
  REQUIRE(bound);
  CHECK(bound->read_only);
  CHECK(ran == Strings{"mount -t nfs -o ro s:/e " + PodFolder(paths, pod->uid) + "/volumes/kubernetes.io~nfs/v"});
  CHECK(TearDown(pod->uid.value).empty());
}

TEST_CASE_METHOD(NfsRig, "a mount that fails or mounts nothing gives the pod no folder", "[.mount]") {
  const auto [script, words] = GENERATE(table<std::string, std::string>({
      {"echo mount.nfs: access denied >&2; exit 32", "` failed: it exited with status 32: mount.nfs: access denied"},
      {"true", "succeeded, but nothing is mounted there"},
  }));
  mount_script = script;
  CHECK_THAT(SetUp(Claiming("a", share)), Contains("`mount -t nfs") && Contains(words));
  CHECK(TearDown("a").empty());
  CHECK(!PathExists(target));
}

TEST_CASE_METHOD(NfsRig, "a mount that hangs holds up no other pod, and ends with its own", "[.mount]") {
  // It has mounted, and never says so.
  const std::string quick = std::exchange(mount_script, mount_script + "; exec sleep 100");
  Outcome<Result<BoundVolume>> stuck;
  Condition ended(loop);
  TaskGroup tasks;
  tasks.Spawn(StoreOutcome(nfs->SetUp(Claiming("a", share)), stuck, ended));
  REQUIRE(RunUntil(loop, [&] { return IsMountPoint(target); }));
  mount_script = quick;
  CHECK(SetUp(Claiming("b", share)) == folder / "root/pods/b/volumes/kubernetes.io~nfs/share");
  CHECK(TearDown("a").empty());
  CHECK(TearDown("b").empty());
  CHECK(!AnythingMounted());
  CHECK(Contents(data) == "kept");
}

TEST_CASE_METHOD(NfsRig, "an NFS volume that is busy stays whole, and so do files in its place", "[.mount]") {
  REQUIRE(SetUp(Claiming("a", share)) == target);
  {
    const Result<UniqueFd> held = OpenFile(target + "/data", 0);
    CHECK_THAT(TearDown("a"), Contains("busy"));
  }
  // The system call does without the program.
  stand_in = [](Strings& arguments) { arguments = {"false"}; };
  CHECK(TearDown("a").empty());
  CHECK(!AnythingMounted());
  CHECK(Contents(data) == "kept");

  const std::string stray = folder.Write("root/pods/a/volumes/kubernetes.io~nfs/share/stray", "kept");
  CHECK(TearDown("a").empty());
  CHECK(Contents(stray) == "kept");
}

}  // namespace podloop
