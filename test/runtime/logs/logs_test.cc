#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "base/files.h"
#include "runtime/logs/log_files.h"
#include "runtime/logs/log_paths.h"
#include "runtime/logs/log_reader.h"
#include "runtime/logs/log_rotator.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

using Names = std::vector<std::string>;

WallTime AtSecond(int second) { return *ParseTime("2026-01-01T00:00:00Z") + Seconds(second); }

std::string Record(int second, std::string_view text, char tag = 'F') {
  return fmt::format("{} stdout {} {}\n", FormatTime(AtSecond(second), 9), tag, text);
}

void Append(const std::string& path, std::string_view bytes) { std::ofstream(path, std::ios::app) << bytes; }

Task<> Drain(LogReader& reader, std::string& out) {
  while (true) {
    const auto piece = co_await reader.Next();
    if (!piece || piece->empty()) break;
    CHECK(piece->size() <= 100 << 10);
    out += *piece;
  }
}

std::string ReadLog(const std::string& path, const LogOptions& options) {
  SimLoop loop;
  LogReader reader(loop, path, options);
  std::string out;
  loop.Await(Drain(reader, out));
  return out;
}

TEST_CASE("a log reads as the container wrote it") {
  struct Row {
    const char* why;
    LogOptions options;
    std::string want;
  };
  const Row row = GENERATE(values<Row>({
      {"joins pieces and skips damage", {}, "one\ntwo halves\n\nlast\n"},
      {"tail", {.tail_lines = 2}, "\nlast\n"},
      {"tail counts lines, not records", {.tail_lines = 3}, "two halves\n\nlast\n"},
      {"tail does not count damage", {.tail_lines = 4}, "one\ntwo halves\n\nlast\n"},
      {"tail of none", {.tail_lines = 0}, ""},
      {"tail of more than there is", {.tail_lines = 99}, "one\ntwo halves\n\nlast\n"},
      {"since is inclusive", {.since = AtSecond(4)}, "\nlast\n"},
      {"a limit cuts mid-line", {.limit_bytes = 6}, "one\ntw"},
      {"a continued line has one timestamp",
       {.since = AtSecond(2), .timestamps = true, .limit_bytes = 42},
       "2026-01-01T00:00:02.000000000Z two halves\n"},
  }));
  INFO(row.why);
  const TempFolder folder;
  const std::string text = Record(1, "one") + "not a record\n" + Record(2, "two ", 'P') + Record(3, "halves") +
                           Record(4, "") + "2026-01-01T00:00:05Z stderr F last\n" +
                           "2026-01-01T00:00:06Z stdout F still being writ";
  CHECK(ReadLog(folder.Write("0.log", text), row.options) == row.want);
}

TEST_CASE("a missing log is an error") {
  SimLoop loop;
  const TempFolder folder;
  LogReader reader(loop, folder / "0.log", {});
  CHECK(loop.Await(reader.Next()).Is(Code::kNotFound));
  CHECK(LastLogLines(folder / "0.log", 80, 2048).empty());
}

TEST_CASE("a record of any length comes in bounded pieces") {
  const TempFolder folder;
  const std::string huge(1 << 20, 'x');
  const std::string path = folder.Write("0.log", Record(1, huge) + Record(2, huge, 'P') + Record(3, "end"));
  CHECK((ReadLog(path, {}) == huge + "\n" + huge + "end\n"));
  CHECK(ReadLog(path, {.since = AtSecond(3)}) == "end\n");
  CHECK(LastLogLines(path, 80, 6) == "xxend\n");
}

TEST_CASE("rotation keeps the newest files, and reading goes across them") {
  const TempFolder folder;
  const std::string live = folder / "1.log";
  folder.Write("1.log.20250101-000000.tmp", "left by a crash");
  folder.Write("10.log", "another instance's");
  for (int file = 0; file < 5; ++file) {
    Append(live, Record(0, fmt::format("{}a", file)) + Record(0, fmt::format("{}b", file)));
    // The clock stands still and then steps back.
    REQUIRE(RotateLog(live, 4, AtSecond(file < 3 ? 0 : -60)));
    REQUIRE(CompressRotatedLogs(live));
  }
  CHECK(ReadLog(live, {}) == "4a\n4b\n");
  Append(live, Record(0, "live"));
  CHECK(*ListFolder(folder.path()) ==
        Names{"1.log", "1.log.20260101-000002.gz", "1.log.20260101-000003.gz", "1.log.20260101-000004", "10.log"});
  CHECK(ReadLog(live, {}) == "live\n");
  CHECK(ReadLog(live, {.rotated = true}) == "2a\n2b\n3a\n3b\n4a\n4b\nlive\n");
  CHECK(ReadLog(live, {.tail_lines = 6, .rotated = true}) == "2b\n3a\n3b\n4a\n4b\nlive\n");
  CHECK(FirstUnloggedAttempt(folder.path()) == 11);
  RemoveLogs(live);
  CHECK(*ListFolder(folder.path()) == Names{"10.log"});
}

TEST_CASE("a tail has as many lines as asked, wherever records and files end") {
  const TempFolder folder;
  const std::string live = folder / "0.log";
  const int records = GENERATE(39, 40, 41);
  std::vector<std::string> lines{""};
  for (int record = 0; record < records; ++record) {
    const std::string text = std::to_string(record) + std::string(record * 211, 'x');
    const bool ends_line = record % 3 == 2;
    Append(live, Record(0, text, ends_line ? 'F' : 'P'));
    lines.back() += text + (ends_line ? "\n" : "");
    if (ends_line && record + 1 < records) lines.emplace_back();
    if (record % 10 == 9) REQUIRE((RotateLog(live, 9, AtSecond(0)) && CompressRotatedLogs(live)));
  }
  Append(live, "");
  std::string want;
  for (int count = 0; count < 16; ++count) {
    INFO(count << " lines of " << records << " records");
    if (count > 0 && count <= std::ssize(lines)) want.insert(0, lines[lines.size() - count]);
    CHECK((ReadLog(live, {.tail_lines = count}) == want));
  }
}

TEST_CASE("what a container writes during a read is not part of it") {
  SimLoop loop;
  const TempFolder folder;
  const std::string line(20'000, 'x');
  const std::string live = folder.Write("0.log", Record(0, line) + Record(0, line) + Record(0, line));
  LogReader reader(loop, live, {.tail_lines = GENERATE(std::optional<int64_t>(3), std::optional<int64_t>())});
  std::string out = *loop.Await(reader.Next());
  Append(live, Record(1, "later"));
  loop.Await(Drain(reader, out));
  CHECK(out.size() == 3 * (line.size() + 1));
}

TEST_CASE("following loses nothing at a rotation or at the end") {
  SimLoop loop;
  const TempFolder folder;
  const std::string live = folder.Write("0.log", Record(1, "old"));
  bool running = true;
  LogReader reader(loop, live, {.follow = true, .tail_lines = 0}, [&] { return running; });
  std::string out;
  TaskGroup tasks;
  tasks.Spawn(Drain(reader, out));
  loop.RunFor(1s);
  const std::string split = Record(2, "split");
  Append(live, split.substr(0, 10));
  loop.RunFor(1s);
  const std::string rotated = *RotateLog(live, 5, AtSecond(0));
  Append(live, "");
  loop.RunFor(1s);
  Append(rotated, split.substr(10));
  Append(live, Record(3, "new"));
  loop.RunFor(1s);
  CHECK(out == "split\nnew\n");
  Append(live, Record(4, "last"));
  running = false;
  CHECK(loop.RunUntil([&] { return tasks.empty(); }));
  CHECK(out == "split\nnew\nlast\n");
}

TEST_CASE("a follower that falls several rotations behind gets each line once") {
  SimLoop loop;
  const TempFolder folder;
  const std::string live = folder / "0.log";
  const auto write_and_rotate = [&](std::initializer_list<const char*> lines) {
    for (const char* line : lines) {
      Append(live, Record(0, line));
      REQUIRE(RotateLog(live, 9, AtSecond(0)));
      REQUIRE(CompressRotatedLogs(live));
    }
  };
  write_and_rotate({"before"});
  Append(live, "");
  bool running = true;
  LogReader reader(loop, live, {.follow = true}, [&] { return running; });
  std::string out;
  TaskGroup tasks;
  tasks.Spawn(Drain(reader, out));
  loop.RunFor(1s);

  write_and_rotate({"a", "b", "c"});
  const std::string reopened = GENERATE("not yet", "empty", "written");
  INFO("the new file: " << reopened);
  if (reopened != "not yet") Append(live, reopened == "written" ? Record(0, "d") : "");
  loop.RunFor(1s);
  CHECK(out.starts_with("a\nb\nc\n"));
  if (reopened != "written") Append(live, Record(0, "d"));
  write_and_rotate({"e", "f"});
  running = false;
  CHECK(loop.RunUntil([&] { return tasks.empty(); }));
  CHECK(out == "a\nb\nc\nd\ne\nf\n");
}

struct RotatorFixture {
  // Starts a container with an empty log, and returns the log's path.
  std::string Start(const std::string& name) {
    const cri::SandboxConfig sandbox{.metadata = {.name = name, .ns = "default", .uid = PodUid(name)}};
    const auto sandbox_id = Await(loop, runtime.RunSandbox(sandbox));
    const auto id = Await(loop, runtime.CreateContainer(
                                    *sandbox_id, {.name = "app", .image_ref = runtime.AddImage("app:1").id}, sandbox));
    REQUIRE(Await(loop, runtime.StartContainer(*id)));
    const Pod pod{.uid = PodUid(name), .name = name};
    const std::string path = logs[id->value] = LogFile(paths, pod, "app", 0);
    REQUIRE(MakeFolders(ParentOf(path), 0755));
    Append(path, "");
    rotator.Track(pod, {.containers = {{.name = "app", .state = Running{}, .container_id = "fake://" + id->value}}});
    return path;
  }

  explicit RotatorFixture(int64_t max_size_bytes = 100)
      : rotator(loop, runtime, paths, {.max_size_bytes = max_size_bytes, .max_files = 3, .monitor_interval = 1h}) {
    runtime.fault = [this](const FakeCall& call) {
      if (call.operation != Operation::kReopenLog) return FakeFault();
      const std::string& path = logs.at(call.target);
      ++reopens[path];
      if (!faults.contains(path)) Append(path, "");
      return faults.contains(path) ? faults[path] : FakeFault();
    };
  }

  UvLoop loop;
  TempFolder folder;
  PathSettings paths{.pod_logs_dir = folder.path()};
  FakeRuntime runtime{loop};
  std::map<std::string, std::string> logs;
  std::map<std::string, FakeFault> faults;
  std::map<std::string, int> reopens;
  LogRotator rotator;
  const std::string full = std::string(100, 'x');
};

TEST_CASE("with no size limit nothing is rotated") {
  RotatorFixture node(0);
  Append(node.Start("app"), node.full);
  CHECK_FALSE(RunUntil(node.loop, [&] { return !node.reopens.empty(); }, 1s));
}

TEST_CASE_METHOD(RotatorFixture, "a write brings rotation, whatever happens to other logs") {
  const std::string hung = Start("hung"), refused = Start("refused"), gone = Start("gone"), quiet = Start("quiet");
  const std::string busy = Start("busy");
  faults[hung] = {.hang = true};
  faults[refused] = {.error = Error{"no"}};
  rotator.Forget(PodUid("gone"));
  for (const std::string& path : {hung, refused, gone}) Append(path, full);
  for (int round = 1; round <= 3; ++round) {
    Append(busy, full);
    REQUIRE(RunUntil(loop, [&] { return reopens[busy] == round; }));
  }
  CHECK(RunUntil(loop, [&] { return RotatedLogs(busy).size() == 2 && RotatedLogs(busy)[0].ends_with(".gz"); }));
  CHECK(RunUntil(loop, [&] { return reopens[refused] > 0 && PathExists(refused) && RotatedLogs(refused).empty(); }));
  CHECK(reopens[hung] > 0);
  CHECK(reopens[gone] + reopens[quiet] == 0);

  std::filesystem::remove(quiet);
  CHECK(RunUntil(loop, [&] { return PathExists(quiet); }));
}

}  // namespace
}  // namespace podloop
