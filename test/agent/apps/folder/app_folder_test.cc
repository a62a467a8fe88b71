#include "agent/apps/folder/app_swap.h"
#include "agent/apps/folder/folder_record.h"
#include "agent/apps/folder/looks.h"
#include "test/agent/apps/folder/followed.h"
#include "test/support/samples.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(Followed, "a missing folder is no problem and stores nothing, and its first app is found") {
  Start();
  REQUIRE(Lists({}));
  Rescan("shop");
  CHECK(problem.empty());
  CHECK(puts.empty());
  CHECK(disk->writes == 0);
  Add("apps/shop/deep/down/a.yaml");
  temp.Write("apps/loose.yaml", MapNamed("a"));
  fs::create_directories(temp / "apps/empty");
  REQUIRE(Shows("1 objects"));
  CHECK(Lists({"shop"}));
  Add("apps/shop/deep/down/b.yaml");
  CHECK(Shows("2 objects"));
  Add("apps/empty/a.yaml");
  CHECK(Lists({"empty", "shop"}));
}

TEST_CASE_METHOD(Followed, "files with the same bytes are not put again") {
  StartWithShop();
  Add("apps/shop/a.yaml");
  temp.Write("apps/shop/README.md", "Hello");
  temp.Write("apps/shop/.a.yaml.swp", "");
  Rescan("");
  Rescan("shop");
  Rest();
  CHECK(puts["shop"] == Strings{"1 objects"});
}

TEST_CASE_METHOD(Followed, "an emptied or misnamed file is an error and drops nothing") {
  StartWithShop();
  temp.Write("apps/shop/a.yaml", "");
  CHECK(Shows("a.yaml is empty"));
  fs::rename(temp / "apps/shop/a.yaml", temp / "apps/shop/a.yam");
  CHECK(Shows("looks like a manifest"));
  Rest();
  CHECK(AlwaysListed());
}

TEST_CASE_METHOD(Followed, "a blank file is an error only if it has held something, across restarts too") {
  const std::string blank = GENERATE(as<std::string>(), "", "\n", "---\n", "\xEF\xBB\xBF\r\n");
  temp.Write("apps/shop/placeholder.yaml", blank);
  StartWithShop();
  Add("apps/shop/b.yaml");
  REQUIRE(Shows("2 objects"));
  puts.clear();
  Start();
  REQUIRE(Shows("2 objects"));
  temp.Write("apps/shop/b.yaml", blank);
  Start();
  REQUIRE(Shows("b.yaml is empty"));
  fs::remove(temp / "apps/shop/b.yaml");
  CHECK(Shows("1 objects"));
}

TEST_CASE_METHOD(Followed, "a link is followed when it is repointed, and deletes nothing when it dangles") {
  Add("one/a.yaml");
  Add("two/a.yaml");
  Add("two/b.yaml");
  fs::create_directories(temp / "apps");
  fs::create_symlink("one", temp / "current");
  fs::create_symlink("../current", temp / "apps/shop");
  Start();
  REQUIRE(Shows("1 objects"));
  fs::create_symlink("two", temp / "next");
  fs::rename(temp / "next", temp / "current");
  REQUIRE(Shows("2 objects"));
  fs::remove_all(temp / "two");
  REQUIRE(Shows("leads nowhere"));
  Rest();
  CHECK(AlwaysListed());
}

TEST_CASE_METHOD(Followed, "a folder that goes or is emptied is deleted, and may come again") {
  StartWithShop();
  fs::remove_all(temp / GENERATE(as<std::string>(), "apps/shop", "apps/shop/a.yaml"));
  if (GENERATE(false, true)) Start();
  REQUIRE(Lists({}));
  Await(loop, checkpoints->FlushAll());
  CHECK(disk->files.empty());
  Add("apps/shop/a.yaml");
  CHECK(RunUntil(loop, [&] { return puts["shop"].size() == 2; }));
  CHECK(Lists({"shop"}));
}

TEST_CASE_METHOD(Followed, "within the grace nothing is deleted, by a rescan of all or by a restart") {
  periods.grace = 1h;
  StartWithShop();
  fs::remove_all(temp / "apps/shop");
  Rescan("");
  CHECK(AlwaysListed());
  Start();
  REQUIRE(Lists({"shop"}));
  Add("apps/shop/a.yaml");
  Add("apps/shop/b.yaml");
  CHECK(Shows("2 objects"));
  CHECK(AlwaysListed());
}

TEST_CASE_METHOD(Followed, "a rescan of one app waits for neither the quiet time nor the grace") {
  periods = {1h, 1h, 1h};
  Start();
  REQUIRE(WriteAppFolder(settings.apps_dir, "shop", std::vector<AppFile>{{"a.yaml", MapNamed("a")}}));
  Rescan("shop");
  CHECK(puts["shop"] == Strings{"1 objects"});
  CHECK(listings.back() == Names{"shop"});
  CHECK(disk->files.size() == 1);

  const std::string leftover = temp.Write("apps/shop/.b.yaml.Ab12Cd", "");
  Rescan("shop");
  CHECK_THAT(puts["shop"].back(), Contains("rsync is at work"));
  fs::remove(leftover);
  REQUIRE(RemoveAppFolder(settings.apps_dir, "shop"));
  Rescan("shop");
  CHECK(listings.back().empty());
}

TEST_CASE_METHOD(Followed, "the loss of the whole folder deletes nothing") {
  StartWithShop();
  fs::rename(temp / "apps", temp / "away");
  SECTION("while the agent runs") { Rescan("shop"); }
  SECTION("at a start") { Start(); }
  SECTION("when it has become a file") { temp.Write("apps", ""); }
  SECTION("under a mistyped flag") {
    settings.apps_dir = temp / "aps";
    Start();
  }
  SECTION("with a damaged record") {
    folder.reset();
    Await(loop, checkpoints->FlushAll());
    disk->files.begin()->second = "damaged";
    Start();
  }
  REQUIRE(RunUntil(loop, [&] { return !problem.empty(); }));
  Rest();
  fs::remove(settings.apps_dir);
  Add("away/shop/b.yaml");
  fs::rename(temp / "away", settings.apps_dir);
  CHECK(Shows("2 objects"));
  CHECK(RunUntil(loop, [&] { return problem.empty(); }));
  CHECK(AlwaysListed());
}

TEST_CASE_METHOD(Followed, "a disk that is away or replaced deletes nothing, until that is said to be meant",
                 "[.mount]") {
  RequireMounts();
  const std::string point = temp / GENERATE(as<std::string>(), "apps", "apps/shop");
  fs::create_directories(point);
  REQUIRE(mount("tmpfs", point.c_str(), "tmpfs", 0, nullptr) == 0);
  StartWithShop();
  REQUIRE(umount2(point.c_str(), MNT_DETACH) == 0);
  if (GENERATE(false, true)) Start();
  Rescan("shop");
  REQUIRE(Shows("is not mounted"));
  Rest();
  REQUIRE(mount("tmpfs", point.c_str(), "tmpfs", 0, nullptr) == 0);
  REQUIRE(Shows("does not hold this app"));
  Rest();
  CHECK(AlwaysListed());
  temp.Write("apps/.podloop-no-mount", "");
  CHECK(Lists({}));
  folder.reset();
  REQUIRE(umount2(point.c_str(), MNT_DETACH) == 0);
}

TEST_CASE("an app is not gone where fstab has yet to mount a disk") {
  const TempFolder temp;
  fs::create_directories(temp / "apps");
  const AppsPlace place{.root = temp / "apps",
                        .fstab = temp.Write("fstab", "/dev/sdz1 " + temp / "apps" + " ext4 defaults 0 2\n")};
  FolderHooks hooks(std::make_shared<UniqueFd>());
  CHECK(SurveyApps(place, {}, hooks).problem.empty());
  CHECK_THAT(SurveyApps(place, {"shop"}, hooks).problem, Contains("not mounted"));
  CHECK(LookAtApp({.place = place, .name = "shop", .known = true, .at_once = true}, hooks).awaits_mount);
}

TEST_CASE_METHOD(Followed, "a change that raises no event is found by its stamp") {
  settings.file_check_frequency = 50ms;
  StartWithShop();
  fs::create_hard_link(temp / "apps/shop/a.yaml", temp / "alias");
  Rest();
  REQUIRE(WriteFile(temp / "alias", MapNamed("a") + "---\n" + MapNamed("b"), 0644));
  CHECK(Shows("2 objects"));
}

TEST_CASE_METHOD(Followed, "a bad name and an app too many are errors, and running apps keep their places") {
  for (size_t i = 0; i < kMaxApps; ++i) Add(fmt::format("apps/z{}/a.yaml", i));
  Add("apps/My Shop/a.yaml");
  Start();
  REQUIRE(Shows(CheckAppName("My Shop").error().message.substr(0, 20), "My Shop"));
  REQUIRE(RunUntil(loop, [&] { return puts.size() == kMaxApps + 1; }));
  Add("apps/shop/a.yaml");
  REQUIRE(Shows("at most 100 apps"));
  puts.clear();
  Start();
  REQUIRE(Shows("at most 100 apps"));
  fs::remove_all(temp / "apps/z0");
  CHECK(Shows("1 objects"));
}

TEST_CASE("the stored sample of a folder that is held back opens whole") {
  const json::value sample = *ParseJson(*ReadFile("test/samples/app-folder-incomplete"));
  const AppFolderRecord record = LoadAppFolder(JsonView(sample));
  CHECK(record.incomplete.at("shop") == UINT64_MAX);
  CHECK((StoreAppFolder(record) == sample));
}

TEST_CASE_METHOD(Followed, "the stored sample of known apps opens whole") {
  LoadSamples(*disk, "app-folder");
  AppFolderRecord got;
  checkpoints->Load(kAppFolderRecord, [&](const Checkpoints::Record& record) { got = LoadAppFolder(record.data); });
  CHECK(*got.filled.at("shop") == Names{"a/web.yaml"});
  got.filled.clear();
  CHECK(got == AppFolderRecord{"/etc/podloop/apps", {{{"/etc", 77}}, {5}}, {{"shop", {{{"/srv", 78}}, {}}}}});
}

}  // namespace
}  // namespace podloop
