#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "agent/apps/claims/claim_folders.h"
#include "test/support/pods/fixtures.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

namespace fs = std::filesystem;

struct stat InfoOf(const std::string& path) {
  struct stat info{};
  REQUIRE(stat(path.c_str(), &info) == 0);
  return info;
}
mode_t ModeOf(const std::string& path) { return InfoOf(path).st_mode & 07777; }

struct Claims {
  Status Provide(const std::string& app = "store", const std::string& name = "rows") {
    return loop.Await(store.Provide(app, {"default", name, 1 << 20}));
  }
  Result<BoundVolume> Bind(std::optional<int64_t> group = std::nullopt, bool read_only = false) {
    const auto pod = std::make_shared<Pod>(*PodWith(""));
    pod->spec.security.fs_group = group;
    pod->spec.security.run_as_user = user;
    return loop.Await(store.Bind(pod, {"rows", read_only}));
  }
  Result<std::string> Owner() { return loop.Await(store.OwnerOf("default", "rows")); }
  Status Remove() { return loop.Await(store.Remove("default", "rows")); }
  std::vector<ClaimReport> List() { return *loop.Await(store.List()); }
  void Fill() {
    REQUIRE(Provide());
    REQUIRE(WriteFile(data + "/table", "row", 0600));
  }

  TempFolder temp;
  PathSettings paths{.root_dir = temp.path()};
  ClaimPlaces places = PlacesOfClaims(paths);
  std::string folder = places.claims + "/default/rows";
  std::string data = folder + "/data";
  int64_t user = 1001;
  SimLoop loop;
  ClaimFolders store{loop, paths};
};

TEST_CASE("claims lie outside the folder that kubeadm reset empties") {
  CHECK(PlacesOfClaims({}).claims == "/var/lib/podloop/claims");
  CHECK(PlacesOfClaims({.root_dir = "/var/lib/kubelet/"}).claims == "/var/lib/podloop/claims");
  CHECK(PlacesOfClaims({.root_dir = "/data/node"}).claims == "/data/node/podloop-claims");
}

TEST_CASE_METHOD(Claims, "nothing is made before a claim is provided") {
  CHECK(Owner().Is(Code::kNotFound));
  CHECK(Bind().Is(Code::kNotFound));
  CHECK(Remove().Is(Code::kNotFound));
  CHECK(List().empty());
  CHECK(fs::is_empty(temp.path()));
}

TEST_CASE_METHOD(Claims, "a claim is open to any pod, closed to the machine's users, and listed") {
  fs::create_directories(places.claims);
  Fill();
  CHECK(ModeOf(data) == 0777);
  CHECK(ModeOf(places.claims) == 0700);
  const auto bound = Bind(std::nullopt, true);
  REQUIRE(bound);
  CHECK(bound->host_path.path == data);
  CHECK(bound->host_path.type == HostPathType::kDirectory);
  CHECK(bound->read_only);

  const WallTime made = List().at(0).created_at;
  loop.RunFor(1h);
  REQUIRE(Provide("shop"));
  CHECK(*Owner() == "shop");
  const ClaimReport report = List().at(0);
  CHECK(report.claim == ClaimSpec{"default", "rows", 1 << 20});
  CHECK(report.path == data);
  CHECK(report.created_at == made);
  CHECK(report.used_bytes.value_or(0) > 0);
  CHECK(report.problem.empty());
}

TEST_CASE_METHOD(Claims, "a name cannot lead out of the claims' folder, and the longest fits") {
  for (const char* name : {"..", "../x", "a/b", "", ".removed"}) {
    CHECK(Provide("store", name).Is(Code::kInvalid));
    CHECK(loop.Await(store.Remove(name, "rows")).Is(Code::kInvalid));
  }
  CHECK(Provide("store", std::string(253, 'a')));
}

TEST_CASE_METHOD(Claims, "an fsGroup is applied once, and the application's modes stay") {
  Fill();
  REQUIRE(Bind(getegid(), true));
  CHECK(ModeOf(data + "/table") == 0600);
  REQUIRE(Bind(getegid()));
  CHECK(ModeOf(data + "/table") == 0660);
  CHECK(ModeOf(data) == 02777);

  REQUIRE(chmod(data.c_str(), 0700) == 0);
  REQUIRE(Provide());
  CHECK(!Bind(getegid())->honours_fs_group);
  CHECK(ModeOf(data) == 0700);
}

TEST_CASE_METHOD(Claims, "once two users have written to a claim, each new pod's fsGroup is applied") {
  Fill();
  REQUIRE(Bind(getegid()));
  user = 1002;
  REQUIRE(Bind(getegid(), true));
  user = 1001;
  CHECK(!Bind(getegid())->honours_fs_group);
  user = 1002;
  CHECK(Bind(getegid())->honours_fs_group);
  user = 1001;
  CHECK(Bind(getegid())->honours_fs_group);
}

TEST_CASE_METHOD(Claims, "a claim goes back to an earlier fsGroup, but not from the application's own", "[.mount]") {
  RequireMounts();
  Fill();
  REQUIRE(Bind(1001));
  REQUIRE(Bind(1002));
  CHECK(InfoOf(data + "/table").st_gid == 1002);
  CHECK(Bind(1001)->honours_fs_group);
  REQUIRE(chown(data.c_str(), 999, 999) == 0);
  CHECK(!Bind(1001)->honours_fs_group);
}

TEST_CASE_METHOD(Claims, "a lost or damaged record hides no data") {
  Fill();
  REQUIRE(WriteFile(folder + "/claim.json", GENERATE(as<std::string>(), "", "{\"vers", R"({"version":99})"), 0600));
  CHECK(*Owner() == "store");
  fs::remove_all(places.copies);
  CHECK(Owner()->empty());
  fs::remove(folder + "/claim.json");
  CHECK(List().at(0).path == data);
  CHECK(Bind());
  REQUIRE(Provide());
  CHECK(*Owner() == "store");
  CHECK(Contents(data + "/table") == "row");
}

TEST_CASE_METHOD(Claims, "data that is away is not replaced by an empty folder") {
  Fill();
  const std::string away = GENERATE(true, false) ? data : places.claims;
  fs::rename(away, temp / "away");
  CHECK_THAT(Provide().error().message, Contains("is missing") && Contains("mount its disk"));
  CHECK(Bind().Is(Code::kUnavailable));
  CHECK_THAT(List().at(0).problem, Contains("is missing"));
  CHECK(!PathExists(away));

  SECTION("until it is back") {
    fs::rename(temp / "away", away);
    CHECK(Bind());
    CHECK(Contents(data + "/table") == "row");
  }
  SECTION("or the claim is deleted") {
    REQUIRE(Remove());
    REQUIRE(Provide());
    CHECK(fs::is_empty(data));
  }
}

TEST_CASE_METHOD(Claims, "no claim is made where fstab has yet to mount a disk") {
  fs::create_directories(places.claims);
  places.fstab = temp.Write("fstab", "/dev/sdz1 " + places.claims + " ext4 defaults 0 2\n");
  const auto claim = ClaimOnDisk::At(places, "default", "rows");
  CHECK_THAT(claim->Provide("store", 1, {}).error().message, Contains("not mounted"));
  REQUIRE(WriteFile(places.claims + "/.podloop-no-mount", "", 0600));
  CHECK(claim->Provide("store", 1, {}));
}

TEST_CASE_METHOD(Claims, "removal takes one claim and follows no link") {
  Fill();
  REQUIRE(Provide("store", "other"));
  fs::create_directory_symlink(ParentOf(temp.Write("outside/file", "mine")), data + "/link");
  REQUIRE(Remove());
  CHECK(List().size() == 1);
  CHECK(fs::is_empty(places.claims + "/.removed"));
  CHECK(Contents(temp / "outside/file") == "mine");

  REQUIRE(Provide());
  fs::remove(data);
  fs::create_directory_symlink(temp / "outside", data);
  CHECK_THAT(Remove().error().message, Contains("is a link"));
}

TEST_CASE_METHOD(Claims, "what a power cut leaves half done is finished") {
  fs::create_directories(data + ".new");
  CHECK(List().empty());
  Fill();
  CHECK(ModeOf(data) == 0777);
  REQUIRE(ClaimOnDisk::At(places, "default", "rows")->Remove());
  REQUIRE(!fs::is_empty(places.claims + "/.removed"));
  CHECK(List().empty());
  CHECK(loop.RunUntil([&] { return fs::is_empty(places.claims + "/.removed"); }));
}

TEST_CASE_METHOD(Claims, "a disk that does not answer gives an error in time") {
  loop.blocking_latency = 10min;
  CHECK(Provide().Is(Code::kTimeout));
  CHECK(loop.Await(store.List()).Is(Code::kTimeout));
}

TEST_CASE_METHOD(Claims, "a mount in a claim is waited for and never removed", "[.mount]") {
  RequireMounts();
  Fill();
  REQUIRE(mount("tmpfs", data.c_str(), "tmpfs", 0, nullptr) == 0);
  REQUIRE(WriteFile(data + "/table", "newer", 0600));
  CHECK(Bind());
  CHECK_THAT(Remove().error().message, Contains("is a mount point"));
  CHECK(Contents(data + "/table") == "newer");

  REQUIRE(umount(data.c_str()) == 0);
  CHECK_THAT(Bind().error().message, Contains("is not mounted") && Contains("touch " + folder));
  CHECK(!Provide());
  REQUIRE(WriteFile(folder + "/.podloop-no-mount", "", 0600));
  CHECK(Bind());
  CHECK(Bind());
  CHECK(!PathExists(folder + "/.podloop-no-mount"));
}

TEST_CASE("the stored sample of a claim's record opens whole") {
  const std::string sample = Contents("test/samples/claims/shop/data-db-0/claim.json");
  const ClaimRecord want{"store", 1 << 30, *ParseTime("2026-01-01T00:00:00Z"), false, {1001}, {999}};
  CHECK(DecodeClaimRecord(sample) == want);
  CHECK(EncodeClaimRecord(want) == sample);
}

}  // namespace
}  // namespace podloop
