#include "agent/apps/folder/app_files.h"

#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "agent/apps/folder/app_swap.h"
#include "agent/apps/folder/file_names.h"
#include "test/support/pods/fixtures.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

namespace fs = std::filesystem;

constexpr const char* kObject = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

Strings PathsIn(const std::string& folder) {
  const auto files = ReadAppFiles(folder);
  if (!files) return {files.error().message};
  Strings paths;
  for (const AppFile& file : *files) paths.push_back(file.path);
  return paths;
}

TEST_CASE("manifests are read at any depth, in order, and nothing else is") {
  const TempFolder temp;
  for (const char* name : {"z.yaml", "a/b/c.YML", "a.json", "a/web.yaml~", "a/web.yaml.bak", ".git/x.yaml", ".x.yaml",
                           "a.old/x.yaml", "README.md", "a/NOTES.txt", "secret.yaml.example", "LICENSE"}) {
    temp.Write(name, kObject);
  }
  temp.Write("nginx.conf", "server { listen 80; }\n");
  REQUIRE(mkfifo((temp / "pipe.yaml").c_str(), 0600) == 0);
  CHECK(PathsIn(temp.path()) == Strings{"a.json", "a/b/c.YML", "z.yaml"});
  CHECK(ReadAppFiles(temp.path())->at(0).bytes == kObject);
  CHECK(ReadAppFiles(temp / "absent").Is(Code::kNotFound));
}

TEST_CASE("a manifest under another name is an error") {
  const std::string padding(40'000, 'x');
  const auto [name, bytes] = GENERATE_COPY(table<std::string, std::string>({
      {"web.yam", "broken: ["},
      {"web.yaml ", kObject},
      {"web", kObject},
      {"web.yaml.txt", kObject},
      {"long", std::string(kObject) + "data: {a: " + padding + "}\n"},
      {"long-json", R"({"apiVersion": "v1", "data": ")" + padding + "\"}"},
  }));
  const TempFolder temp;
  temp.Write(name, bytes);
  CHECK_THAT(PathsIn(temp.path()).at(0), Contains(name + " looks like a manifest"));
}

TEST_CASE("links are followed, and loops are not") {
  const TempFolder temp;
  temp.Write("app/a.yaml", kObject);
  temp.Write("common/b.yaml", kObject);
  temp.Write("other/c.yaml", kObject);
  fs::create_symlink("../common", temp / "app/base");
  fs::create_symlink("../other/c.yaml", temp / "app/c.yaml");
  fs::create_symlink(".", temp / "app/self");
  fs::create_symlink("..", temp / "app/up");
  CHECK(PathsIn(temp / "app") == Strings{"a.yaml", "base/b.yaml", "c.yaml"});
  fs::remove_all(temp / "common");
  CHECK_THAT(PathsIn(temp / "app").at(0), Contains("base: the link leads nowhere"));
}

TEST_CASE("a folder beyond the limits is refused") {
  const TempFolder temp;
  fs::resize_file(temp.Write("large/a.yaml", ""), kMaxAppBytes + 1);
  CHECK_THAT(PathsIn(temp / "large").at(0), Contains("at most 16 MiB"));
  for (size_t i = 0; i < kMaxAppFiles; ++i) temp.Write(fmt::format("many/{}.yaml", i), "#");
  CHECK(PathsIn(temp / "many").size() == kMaxAppFiles);
  temp.Write("many/more.yaml", "#");
  CHECK_THAT(PathsIn(temp / "many").at(0), Contains("at most 1000 manifest files"));
}

TEST_CASE("rsync's leftovers are told from people's hidden files") {
  for (const char* name : {".web.yaml.Ab12Cd", ".~tmp~"}) CHECK(IsRsyncLeftover(name));
  for (const char* name : {".env.sample", ".web.yaml.backup", ".web.yaml.250131", ".web.yaml.swp", "web.yaml.Ab12Cd"}) {
    CHECK(!IsRsyncLeftover(name));
  }
}

struct Swap {
  Status Write(const std::vector<AppFile>& files) const { return WriteAppFolder(apps, "shop", files); }

  TempFolder temp;
  std::string apps = temp / "apps";
  std::string shop = apps + "/shop";
};

TEST_CASE_METHOD(Swap, "a folder is made, replaced and removed, and dead runs are cleared up") {
  REQUIRE(Write({{"a/b/one.yaml", "1"}, {"empty.yaml", ""}}));
  CHECK(PathsIn(shop) == Strings{"a/b/one.yaml"});
  CHECK(fs::status(shop).permissions() == fs::perms::owner_all);
  temp.Write("apps/.podloop-draft-dead/x.yaml", "half");
  REQUIRE(Write({{"two.json", "2"}}));
  CHECK(PathsIn(shop) == Strings{"two.json"});
  CHECK(*ListFolder(apps) == Strings{"shop"});
  REQUIRE(RemoveAppFolder(apps, "shop"));
  CHECK(fs::is_empty(apps));
  CHECK(RemoveAppFolder(apps, "shop").Is(Code::kNotFound));
}

TEST_CASE_METHOD(Swap, "bad names and paths change nothing") {
  REQUIRE(Write({{"old.yaml", "1"}}));
  for (const char* path : {"../x.yaml", "/x.yaml", "a//x.yaml", ".hidden/x.yaml", "x.txt", "x.yaml.bak", ""}) {
    CHECK(Write({{path, "1"}}).Is(Code::kInvalid));
  }
  CHECK(!Write({}));
  CHECK(!Write({{"x.yaml", "1"}, {"x.yaml", "2"}}));
  for (const char* name : {"", ".", "..", "shop/.."}) CHECK(!RemoveAppFolder(apps, name));
  CHECK(*ListFolder(apps) == Strings{"shop"});
  CHECK(PathsIn(shop) == Strings{"old.yaml"});
}

TEST_CASE_METHOD(Swap, "what a user would miss is neither replaced nor removed") {
  const auto [name, why] = GENERATE(table<std::string, std::string>({
      {".git/HEAD", "is a git checkout"},
      {"deep/web.yam", "looks like a manifest"},
      {"", "is a link"},
  }));
  REQUIRE(Write({{"old.yaml", "1"}}));
  if (name.empty()) {
    fs::rename(shop, temp / "target");
    fs::create_symlink(temp / "target", shop);
  } else {
    temp.Write("apps/shop/" + name, "mine");
  }
  CHECK_THAT(Write({{"new.yaml", "2"}}).error().message, Contains(why));
  CHECK_THAT(RemoveAppFolder(apps, "shop").error().message, Contains(why));
  CHECK(Contents(shop + "/old.yaml") == "1");
  CHECK(*ListFolder(apps) == Strings{"shop"});
}

TEST_CASE_METHOD(Swap, "files that are no manifests outlast both, and a broken-off rsync's do not") {
  const Strings others{"deep/README.md", ".env", ".old.yaml.swp", "old.yaml.disabled", "v1.bak/old.yaml"};
  REQUIRE(Write({{"old.yaml", "1"}}));
  for (const std::string& path : others) temp.Write("apps/shop/" + path, "mine");
  const std::string leftover = temp.Write("apps/shop/.old.yaml.Ab12Cd", "half");
  REQUIRE(Write({{"new.yaml", "2"}, {"old.yaml", "\n"}}));
  CHECK(PathsIn(shop) == Strings{"new.yaml"});
  CHECK(!fs::exists(leftover));
  REQUIRE(RemoveAppFolder(apps, "shop"));
  CHECK(PathsIn(shop).empty());
  CHECK(RemoveAppFolder(apps, "shop").Is(Code::kNotFound));
  for (const std::string& path : others) CHECK(Contents(fs::path(shop) / path) == "mine");
  CHECK(*ListFolder(apps) == Strings{"shop"});
}

TEST_CASE_METHOD(Swap, "a mount at or in the folder is left alone", "[.mount]") {
  RequireMounts();
  REQUIRE(Write({{"inner/old.yaml", "1"}}));
  const std::string point = shop + GENERATE(as<std::string>(), "", "/inner");
  REQUIRE(mount("tmpfs", point.c_str(), "tmpfs", 0, nullptr) == 0);
  CHECK_THAT(Write({{"new.yaml", "2"}}).error().message, Contains("is a mount point"));
  CHECK_THAT(RemoveAppFolder(apps, "shop").error().message, Contains("is a mount point"));
  REQUIRE(umount(point.c_str()) == 0);
}

TEST_CASE_METHOD(Swap, "of two writers at once, one's whole folder is left") {
  bool passed[2] = {true, true};
  const auto write = [&](int who) {
    const std::string text = std::to_string(who);
    for (int i = 0; i < 5; ++i) passed[who] = Write({{"a.yaml", text}, {"b/c.yaml", text}}) && passed[who];
  };
  std::thread other(write, 1);
  write(0);
  other.join();
  CHECK((passed[0] && passed[1]));
  CHECK(Contents(shop + "/a.yaml") == Contents(shop + "/b/c.yaml"));
  CHECK(*ListFolder(apps) == Strings{"shop"});
}

}  // namespace
}  // namespace podloop
