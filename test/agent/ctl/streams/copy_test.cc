#include <sys/stat.h>

#include "agent/ctl/streams/copy_paths.h"
#include "agent/ctl/streams/landing.h"
#include "base/files.h"
#include "test/support/catch.h"
#include "test/support/temp_folder.h"

namespace podloop::ctl {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

TEST_CASE("one side of a copy is in a pod") {
  CHECK(*ParseCopyPaths("shop/web:/a:b", "-x") == CopyPaths{"shop/web", false, "/a:b", "./-x"});
  CHECK(*ParseCopyPaths("./a:b", "web:c") == CopyPaths{"web", true, "./a:b", "./c"});
  CHECK_FALSE(ParseCopyPaths("a", "b"));
  CHECK_FALSE(ParseCopyPaths("a:x", "b:y"));
  CHECK_FALSE(ParseCopyPaths("a:", "b"));
  CHECK(NameInFolder("/a/b//") == "b");
  for (const char* contents : {"/a/.", "/a/..", "/"}) CHECK(NameInFolder(contents) == ".");
}

TEST_CASE("a copy that is not committed leaves the target as it was") {
  const TempFolder folder;
  const std::string target = folder.Write("file", "old");
  REQUIRE(WriteFile((*Landing::Prepare(target, "source", false))->path(), "new", 0644));
  CHECK(*ReadFile(target) == "old");
  CHECK(*ListFolder(folder.path()) == Names{"file"});
}

TEST_CASE("a target of the wrong kind is refused") {
  const TempFolder folder;
  const std::string file = folder.Write("file", "");
  fs::create_symlink(file, folder / "link");
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CHECK_FALSE(Landing::Prepare(file, "x", true));
  for (const char* name : {"link", "pipe", "absent/", "absent/x"})
    CHECK_FALSE(Landing::Prepare(folder / name, "x", false));
}

TEST_CASE("a folder is merged through no link, and without pipes or setuid bits") {
  const TempFolder folder;
  folder.Write("to/data/kept", "kept");
  const std::string outside = folder.Write("outside/file", "outside");
  fs::create_symlink(outside, folder / "to/data/program");
  const auto landing = Landing::Prepare(folder / "to", "data", true);
  REQUIRE(landing);
  const std::string copy = (*landing)->path();
  REQUIRE(WriteFile(copy + "/program", "new", 06755));
  REQUIRE(mkfifo((copy + "/pipe").c_str(), 0600) == 0);

  SECTION("a link to a file is replaced") {
    CHECK(*(*landing)->Commit() == Names{folder / "to/data/pipe"});
    CHECK(fs::symlink_status(folder / "to/data/program").permissions() == fs::perms(0755));
    CHECK(*ReadFile(folder / "to/data/kept") == "kept");
  }
  SECTION("a link in place of a folder stops it before anything has moved") {
    fs::create_symlink(folder / "outside", folder / "to/data/sub");
    fs::create_directory(copy + "/sub");
    REQUIRE(WriteFile(copy + "/sub/file", "new", 0644));
    CHECK_FALSE((*landing)->Commit());
    CHECK(fs::is_symlink(folder / "to/data/program"));
  }
  CHECK(*ReadFile(outside) == "outside");
}

}  // namespace
}  // namespace podloop::ctl
