#include "base/loop/checkpoints.h"

#include <sys/stat.h>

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

}  // namespace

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
