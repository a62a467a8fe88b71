// Folders that git, rsync or another program is writing to, or has left half written.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/agent/apps/folder/followed.h"

namespace podloop {
namespace {

// A process that looks like rsync's receiving side for as long as this lives.
class IdleRsync {
 public:
  IdleRsync(UvLoop& loop, const std::string& destination) {
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    const UniqueFd reader(ends[0]);
    writer_ = UniqueFd(ends[1]);
    process_ = fork();
    if (process_ == 0) {
      close(ends[1]);
      char byte = 0;
      const bool ready = chdir(destination.c_str()) == 0 && prctl(PR_SET_NAME, "rsync") == 0;
      _exit(ready && read(ends[0], &byte, 1) == 0 ? 0 : 1);
    }
    REQUIRE(RunUntil(loop, [&] { return Contents(fmt::format("/proc/{}/comm", process_)) == "rsync\n"; }));
  }
  ~IdleRsync() {
    writer_ = UniqueFd();
    waitpid(process_, nullptr, 0);
  }

 private:
  UniqueFd writer_;
  pid_t process_ = 0;
};

void DateTo1970(const std::string& path) {
  const timespec times[2] = {};
  REQUIRE(utimensat(AT_FDCWD, path.c_str(), times, 0) == 0);
}

TEST_CASE_METHOD(Followed, "nothing is put while a tool is at work") {
  const std::string sign =
      GENERATE(as<std::string>(), "apps/shop/.git/index.lock", "apps/.git/index.lock", "apps/shop/.git/MERGE_HEAD",
               "apps/shop/sub/.c.yaml.Ab12Cd", "apps/shop/.~tmp~", "apps/shop/.rsync-partial");
  StartWithShop();
  temp.Write(sign, "");
  Add("apps/shop/b.yaml");
  Rest();
  Add("apps/shop/sub/c.yaml");
  fs::remove(temp / sign);
  REQUIRE(Shows("3 objects"));
  CHECK(puts["shop"].size() == 2);
}

TEST_CASE_METHOD(Followed, "a file that is open for writing is waited for") {
  StartWithShop();
  {
    const auto file = OpenFile(temp / "apps/shop/b.yaml", O_WRONLY | O_CREAT, 0600);
    REQUIRE(WriteAll(file->get(), MapNamed("b"), ""));
    Rest();
    REQUIRE(WriteAll(file->get(), "---\n" + MapNamed("c"), ""));
  }
  REQUIRE(Shows("3 objects"));
  CHECK(puts["shop"].size() == 2);
}

TEST_CASE_METHOD(Followed, "a long wait becomes an error, which passes with its cause") {
  periods.patience = 200ms;
  StartWithShop();
  const std::string lock = temp.Write("apps/shop/.git/index.lock", "");
  Add("apps/shop/b.yaml");
  REQUIRE(Shows("git is at work"));
  fs::remove(lock);
  CHECK(Shows("2 objects"));
}

TEST_CASE_METHOD(Followed, "an rsync that pauses between two files is waited for") {
  StartWithShop();
  {
    const IdleRsync rsync(loop, temp / GENERATE(as<std::string>(), "apps", "apps/shop"));
    Add("apps/shop/b.yaml");
    Rest();
    Add("apps/shop/c.yaml");
  }
  REQUIRE(Shows("3 objects"));
  CHECK(puts["shop"].size() == 2);
}

TEST_CASE_METHOD(Followed, "an rsync that throws away the file that it was receiving releases nothing") {
  StartWithShop();
  Add("apps/shop/b.yaml");
  fs::remove(temp.Write(GENERATE(as<std::string>(), "apps/shop/.c.yaml.Ab12Cd", "apps/shop/.c.yaml.gobdzj"), "apiVer"));
  REQUIRE(Shows("broken off"));
  Rest();
  puts.clear();
  Start();
  REQUIRE(Shows("broken off"));
  DateTo1970(temp / "apps");
  Rest();
  REQUIRE_THAT(puts["shop"].back(), Contains("broken off"));
  SECTION("until it has run again") {
    fs::rename(temp.Write("apps/shop/.c.yaml.Ef34Gh", MapNamed("c")), temp / "apps/shop/c.yaml");
    CHECK(Shows("3 objects"));
  }
  SECTION("until it has sent a file that is no manifest") {
    fs::rename(temp.Write("apps/shop/.README.Ef34Gh", "words"), temp / "apps/shop/README");
    CHECK(Shows("2 objects"));
  }
  SECTION("until a run with nothing to send has dated the folder") {
    DateTo1970(temp / "apps/shop");
    CHECK(Shows("2 objects"));
  }
  SECTION("until the folder is applied") {
    Rescan("shop");
    CHECK(puts["shop"].back() == "2 objects");
  }
}

TEST_CASE_METHOD(Followed, "an rsync that deletes, stalls and ends removes neither objects nor the app") {
  periods.patience = 200ms;
  StartWithShop();
  if (GENERATE(false, true)) {
    Add("apps/shop/b.yaml");
    REQUIRE(Shows("2 objects"));
  }
  {
    const IdleRsync rsync(loop, temp / "apps/shop");
    fs::remove(temp / "apps/shop/a.yaml");
    REQUIRE(Shows("rsync is at work"));
  }
  REQUIRE(Shows("broken off"));
  Rest();
  CHECK(AlwaysListed());
}

TEST_CASE_METHOD(Followed, "an rsync that deletes, dates the folder and goes on to other apps is not doubted") {
  periods.patience = 200ms;
  StartWithShop();
  Add("apps/shop/b.yaml");
  REQUIRE(Shows("2 objects"));
  {
    const IdleRsync rsync(loop, temp / "apps");
    fs::remove(temp / "apps/shop/a.yaml");
    DateTo1970(temp / "apps/shop");
    REQUIRE(Shows("rsync is at work"));
  }
  CHECK(Shows("1 objects"));
}

TEST_CASE_METHOD(Followed, "a person's hidden file that comes and goes is not taken for rsync's") {
  StartWithShop();
  Add("apps/shop/b.yaml");
  fs::remove(temp.Write("apps/shop/.b.yaml.backup", ""));
  CHECK(Shows("2 objects"));
}

TEST_CASE_METHOD(Followed, "an rsync that is slow to end is not doubted if it has deleted nothing") {
  periods.patience = 200ms;
  StartWithShop();
  {
    const IdleRsync rsync(loop, temp / "apps/shop");
    Add("apps/shop/b.yaml");
    REQUIRE(Shows("rsync is at work"));
  }
  CHECK(Shows("2 objects"));
}

TEST_CASE_METHOD(Followed, "a file that rsync --partial has left is waited for, and a reproducible build is not") {
  StartWithShop();
  Add("apps/shop/b.yaml");
  DateTo1970(temp / "apps/shop/b.yaml");
  Rescan("shop");
  CHECK_THAT(puts["shop"].back(), Contains("only a part of b.yaml"));
  DateTo1970(temp / GENERATE(as<std::string>(), "apps/shop", "apps/shop/a.yaml"));
  CHECK(Shows("2 objects"));
}

}  // namespace
}  // namespace podloop
