#include <sys/stat.h>

#include <catch2/catch.hpp>

#include "base/checkpoints.h"
#include "base/files.h"
#include "base/metrics.h"
#include "base/text.h"
#include "test/support/memory_disk.h"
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

TEST_CASE("durations and times are read and written as Go does") {
  const auto [text, duration] = GENERATE(table<const char*, Duration>({{"0s", 0s},
                                                                       {"250ms", 250ms},
                                                                       {"1.5s", 1500ms},
                                                                       {"1m20s", 80s},
                                                                       {"5m0s", 300s},
                                                                       {"2h0m1s", 7201s},
                                                                       {"-10s", -10s}}));
  CHECK(FormatDuration(duration) == text);
  CHECK(ParseDuration(text) == duration);
  for (const char* bad : {"", "10", "s", "1 s", "1d", "1e3s", "9999999999h"}) CHECK_FALSE(ParseDuration(bad));

  CHECK(FormatTime(*ParseTime("2024-02-29T23:30:00.25-01:00"), 3) == "2024-03-01T00:30:00.250Z");
  for (const char* bad : {"2023-02-29T00:00:00Z", "2024-01-01T00:00:00", "2024-01-01T00:00:00.Z"})
    CHECK_FALSE(ParseTime(bad));
}

TEST_CASE("users' text stays text") {
  CHECK(Printable("caf\xc3\xa9\n\x1b[2J\xc2\x9b\xff") == "caf\xc3\xa9\\n\\x1b[2J\\xc2\\x9b\\xff");
  CHECK(ValidUtf8("a\xc3(\xed\xa0\x80\xf0\x9f\x99\x82") == "a\uFFFD(\uFFFD\uFFFD\uFFFD\U0001F642");
  MetricsWriter writer;
  writer.Gauge("up", "Help.").Add(1, {{"pod", "a\"\n\\"}});
  CHECK(writer.Take() == "# HELP up Help.\n# TYPE up gauge\nup{pod=\"a\\\"\\n\\\\\"} 1\n");
}

TEST_CASE("base64 goes both ways and refuses what is not") {
  const auto [bytes, text] =
      GENERATE(table<const char*, const char*>({{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo\xff", "Zm9v/w=="}}));
  CHECK(EncodeBase64(bytes) == text);
  CHECK(DecodeBase64(text) == bytes);
  for (const char* bad : {"Zg", "Z===", "Zg==Zg==", "Z g="}) CHECK_FALSE(DecodeBase64(bad));
}

TEST_CASE("checkpoints are root-only files that come back under any name") {
  SimLoop loop;
  const TempFolder folder;
  const auto disk = CheckpointFolder(folder / "state");
  Checkpoints checkpoints(loop, disk);
  checkpoints.Save({"notes", 1}, "../a/b", "old");
  checkpoints.Save({"notes", 1}, "../a/b", "new");
  checkpoints.Save({"notes", 1}, "plain", "kept");
  checkpoints.Save({"notes", 1}, "erased", "x");
  checkpoints.Erase({"notes", 1}, "erased");
  loop.Await(checkpoints.FlushAll());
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
}

}  // namespace podloop
