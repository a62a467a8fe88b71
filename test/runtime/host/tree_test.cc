#include "runtime/volumes/tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "runtime/volumes/sub_paths.h"
#include "test/support/pods/fixtures.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

TEST_CASE("a tree deeper than any path or descriptor limit is measured and removed, and links are not followed") {
  const TempFolder folder;
  const std::string precious = folder.Write("precious/file", "kept");
  const std::string big = folder.Write("tree/big", std::string(1 << 20, 'x'));
  std::filesystem::create_hard_link(big, folder / "tree/twin");
  std::filesystem::create_symlink(folder / "precious", folder / "tree/link");
  const auto shallow = MeasureTree(folder / "tree");
  CHECK(shallow->inodes == 3);
  CHECK(shallow->bytes < 2 << 20);

  UniqueFd place = std::move(*OpenFile(folder / "tree", O_PATH));
  for (int depth = 0; depth < 3000 && mkdirat(place.get(), "deeper", 0755) == 0; ++depth) {
    place = OpenOnSameMount(place.get(), "deeper", O_PATH);
  }
  CHECK(MeasureTree(folder / "tree")->inodes == 3003);
  CHECK(RemoveTree(folder / "tree"));
  CHECK(RemoveTree(folder / "tree"));
  std::filesystem::create_symlink(folder / "precious", folder / "link");
  CHECK(RemoveTree(folder / "link"));
  CHECK(*ListFolder(folder.path()) == Strings{"precious"});
  CHECK(Contents(precious) == "kept");
}

TEST_CASE("work on a tree stops at a bind from the same disk", "[.mount]") {
  RequireMounts();
  const TempFolder folder;
  const std::string precious = folder.Write("precious/file", "kept");
  const std::string point = ParentOf(folder.Write("tree/a/point/hidden", ""));
  const std::string plain = folder.Write("tree/z/plain", "");
  std::filesystem::create_symlink(precious, folder / "tree/link");
  REQUIRE(mount(ParentOf(precious).c_str(), point.c_str(), nullptr, MS_BIND, nullptr) == 0);

  CHECK(MeasureTree(folder / "tree")->inodes == 5);
  CHECK(GiveTreeToGroup(folder / "tree", 4242, 0660));
  const auto group_and_mode = [](const std::string& path) {
    struct stat file{};
    stat(path.c_str(), &file);
    return std::pair<int, int>(file.st_gid, file.st_mode & 02070);
  };
  CHECK(group_and_mode(plain) == std::pair(4242, 060));
  CHECK(group_and_mode(folder / "tree/z") == std::pair(4242, 02070));
  CHECK(group_and_mode(precious).first == 0);

  CHECK(RemoveTree(folder / "tree").error().message == point + " is a mount point, and is left alone");
  CHECK_FALSE(RemoveTree(point));
  CHECK(Contents(precious) == "kept");
  CHECK(*ListFolder(folder / "tree") == Strings{"a"});
  CHECK(Unmount(point));
}

TEST_CASE("fsGroup passes over a disk that cannot be changed", "[.mount]") {
  RequireMounts();
  const TempFolder folder;
  REQUIRE(mount("disk", folder.path().c_str(), "tmpfs", MS_RDONLY, nullptr) == 0);
  CHECK(GiveTreeToGroup(folder.path(), 4242, 0660));
  CHECK(Unmount(folder.path()));
}

TEST_CASE("a sub-path stays inside its volume", "[.mount]") {
  RequireMounts();
  const TempFolder folder;
  const std::string volume = folder / "volume";
  const std::string target = folder / "targets/0";
  folder.Write("volume/in/file", "inside");
  folder.Write("volume-outside/file", "outside");
  for (const auto& [name, to] : StringMap{{"near", "in"},
                                          {"far", volume + "/in"},
                                          {"up", "../volume-outside"},
                                          {"abs", volume + "-outside"},
                                          {"dangling", volume + "-outside/new"}}) {
    std::filesystem::create_symlink(to, std::filesystem::path(volume) / name);
  }
  const auto bind = [&](const char* sub_path) {
    const auto source = OpenSubPath(volume, sub_path, IfMissing::kMakeSubPath);
    return source ? BindSubPath(*source, target, folder.path()) : source.error();
  };
  for (const char* sub_path : {"in", "near", "far", "./in/"}) {
    REQUIRE(bind(sub_path));
    CHECK(Contents(target + "/file") == "inside");
  }
  for (const char* sub_path : {"up", "abs/file", "abs/new", "dangling", "in/file/below"}) {
    const Status bound = bind(sub_path);
    REQUIRE_FALSE(bound);
    CHECK_THAT(bound.error().message, !Contains(folder.path()));
  }
  CHECK(*ListFolder(volume + "-outside") == Strings{"file"});

  chmod(volume.c_str(), 02777);
  REQUIRE(bind("near/new/deeper"));
  CHECK(std::filesystem::status(volume + "/in/new/deeper").permissions() == std::filesystem::perms{02777});
  REQUIRE(bind("in/file"));
  CHECK(Contents(target) == "inside");

  const std::jthread swapper([&](const std::stop_token& stop) {
    const std::string one = volume + "/in", other = volume + "/abs";
    while (!stop.stop_requested()) renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE);
  });
  int escapes = 0;
  for (int round = 0; round < 2000; ++round) escapes += bind("in/file") && Contents(target) != "inside";
  CHECK(escapes == 0);
  CHECK(Unmount(target));
}

}  // namespace
}  // namespace podloop
