#include "base/loop/checkpoints.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/files.h"
#include "base/loop/disk_reserve.h"
#include "test/support/catch.h"
#include "test/support/memory_disk.h"
#include "test/support/real_loop.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

StringMap Loaded(Loop& loop, const std::shared_ptr<CheckpointDisk>& disk, CheckpointKind kind) {
  StringMap records;
  Checkpoints(loop, disk).Load(kind, [&](const Checkpoints::Record& record) {
    records[record.name] = JsonView(record.data).String();
  });
  return records;
}

class DraftingDisk final : public CheckpointDisk {
 public:
  Result<std::vector<std::string>> List(const std::string& /*folder*/) override { return Error{"unused"}; }
  Result<std::string> Read(const std::string& /*path*/) override { return Error{"unused"}; }
  Status Write(const std::string& path, const std::string& /*bytes*/) override { return Note("write " + path); }
  Status Remove(const std::string& path) override { return Note("remove " + path); }
  Status Sync(const std::string& folder) override { return Note("sync " + folder); }
  bool WriteDrafts(const Files& files) override { return Note("draft " + std::to_string(files.size())) && has_room; }
  bool PlaceDraft(const std::string& path) override { return static_cast<bool>(Note("place " + path)); }

  bool has_room = true;
  std::vector<std::string> steps;

 private:
  Status Note(std::string step) {
    steps.push_back(std::move(step));
    return {};
  }
};

}  // namespace

TEST_CASE("a batch is drafted together, and then takes effect in its order") {
  SimLoop loop;
  const auto disk = std::make_shared<DraftingDisk>();
  disk->has_room = GENERATE(true, false);
  Checkpoints checkpoints(loop, disk);
  checkpoints.Save({"notes", 1}, "z", "value");
  checkpoints.Erase({"notes", 1}, "m");
  checkpoints.Save({"notes", 1}, "a", "value");
  loop.Await(checkpoints.FlushAll());
  const std::string store = disk->has_room ? "place " : "write ";
  CHECK(disk->steps == std::vector<std::string>{"draft 2", store + "notes/z.ckpt", "remove notes/m.ckpt",
                                                store + "notes/a.ckpt", "sync notes"});
}

TEST_CASE("checkpoints are root-only files that come back under any name") {
  UvLoop loop;
  const TempFolder folder;
  const auto disk = CheckpointFolder(folder / "state");
  Checkpoints checkpoints(loop, disk);
  checkpoints.Save({"notes", 1}, "../a/b", "old");
  checkpoints.Save({"notes", 1}, "../a/b", "new");
  checkpoints.Save({"notes", 1}, "plain", "kept");
  checkpoints.Save({"notes", 1}, "erased", "x");
  checkpoints.Erase({"notes", 1}, "erased");
  Await(loop, checkpoints.FlushAll());
  CHECK(Loaded(loop, disk, {"notes", 1}) == StringMap{{"../a/b", "new"}, {"plain", "kept"}});
  struct stat file{};
  REQUIRE(stat((folder / "state/notes/plain.ckpt").c_str(), &file) == 0);
  CHECK((file.st_mode & 0777) == 0600);
}

TEST_CASE("one file of a batch that cannot be written, or whose draft was left behind, harms no other") {
  UvLoop loop;
  const TempFolder folder;
  const auto disk = CheckpointFolderWithReserve(folder / "state");
  REQUIRE(MakeFolders(folder / "state/notes/blocked.ckpt", 0700));
  if (GENERATE(false, true)) REQUIRE(WriteFile(folder / "state/notes/cut.ckpt.tmp", std::string(1000, 'x'), 0600));
  Checkpoints checkpoints(loop, disk);
  for (const char* name : {"first", "blocked", "cut", "last"}) checkpoints.Save({"notes", 1}, name, name);
  Await(loop, checkpoints.FlushAll());
  REQUIRE(checkpoints.problems().size() == 1);
  CHECK(checkpoints.problems().contains("notes/blocked.ckpt"));
  CHECK(*disk->List("notes") == std::vector<std::string>{"blocked.ckpt", "cut.ckpt", "first.ckpt", "last.ckpt"});
  CHECK(Loaded(loop, disk, {"notes", 1}) == StringMap{{"cut", "cut"}, {"first", "first"}, {"last", "last"}});
  CHECK(disk->List("reserve"));
}

TEST_CASE("a draft changes no file until it is placed") {
  const TempFolder folder;
  const auto disk = CheckpointFolder(folder / "state");
  REQUIRE(disk->Write("notes/a", "old"));
  CHECK_FALSE(disk->WriteDrafts({{"notes/a", "new"}, {"unknown/b", "new"}}));
  CHECK(*disk->List("notes") == std::vector<std::string>{"a"});
  CHECK(disk->WriteDrafts({{"notes/a", "new"}}));
  CHECK(*disk->Read("notes/a") == "old");
  CHECK(disk->PlaceDraft("notes/a"));
  CHECK(*disk->Read("notes/a") == "new");
  CHECK(std::filesystem::status(folder / "state/notes/a").permissions() == std::filesystem::perms(0600));
}

TEST_CASE("a failed write is reported and tried again; a damaged or newer record is set aside") {
  SimLoop loop;
  const auto disk = std::make_shared<MemoryDisk>();
  Checkpoints checkpoints(loop, disk);
  disk->full = true;
  checkpoints.Save({"notes", 2}, "a", "value");
  CHECK_FALSE(loop.Await(checkpoints.Flush({"notes", 2}, "a")));
  CHECK(checkpoints.problems().size() == 1);
  disk->full = false;
  loop.RunFor(1min);
  CHECK(checkpoints.problems().empty());
  CHECK(Loaded(loop, disk, {"notes", 2}).size() == 1);

  const int version = GENERATE(1, 2);
  if (version == 2) disk->files.at("notes/a.ckpt").back() = ' ';
  CHECK(Loaded(loop, disk, {"notes", version}).empty());
  CHECK(disk->files.begin()->first == "notes/a.ckpt.damaged");

  disk->files["notes/b.ckpt.tmp"] = "half";
  checkpoints.Load({"notes", 2}, [](const Checkpoints::Record&) {});
  checkpoints.Erase({"notes", 2}, "a");
  loop.Await(checkpoints.FlushAll());
  CHECK(disk->files.empty());
}

TEST_CASE("writes that wait together share a sync of their folder, and none counts as stored without it") {
  SimLoop loop;
  const auto disk = std::make_shared<MemoryDisk>();
  Checkpoints checkpoints(loop, disk);
  for (const char* name : {"a", "b", "c"}) {
    checkpoints.Save({"left", 1}, name, "value");
    checkpoints.Save({"right", 1}, name, "value");
  }
  loop.Await(checkpoints.FlushAll());
  CHECK(disk->writes == 6);
  CHECK(disk->syncs == 2);

  disk->syncs_fail = true;
  checkpoints.Erase({"left", 1}, "a");
  CHECK_FALSE(loop.Await(checkpoints.Flush({"left", 1}, "a")));
  disk->syncs_fail = false;
  loop.RunFor(1min);
  CHECK(checkpoints.problems().empty());
}

}  // namespace podloop
