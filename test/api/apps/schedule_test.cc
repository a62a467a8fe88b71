#include "api/apps/schedule.h"

#include "test/support/catch.h"

namespace podloop {
namespace {

// Minutes in UTC, as in 2026-01-31T12:00.
WallTime MinuteAt(const std::string& text) { return ParseTime(text + ":00Z").value(); }
std::string MinuteText(std::optional<WallTime> time) { return time ? FormatTime(*time).substr(0, 16) : "never"; }

TEST_CASE("a schedule gives its runs in order, forward and back") {
  struct Row {
    const char* why;
    const char* text;
    const char* zone;
    const char* after;
    std::vector<std::string> runs;
  };
  const Row row = GENERATE(values<Row>({
      {"steps", "*/20 * * * *", "UTC", "2026-01-31T23:20", {"2026-01-31T23:40", "2026-02-01T00:00"}},
      {"a step from a value", "50/5 1 * * ?", "UTC", "2026-01-01T01:50", {"2026-01-01T01:55", "2026-01-02T01:50"}},
      {"names", "0 0 * Feb sat,SUN", "UTC", "2026-01-01T00:00", {"2026-02-01T00:00", "2026-02-07T00:00"}},
      {"either day", "0 0 13 * fri", "UTC", "2026-01-08T00:00", {"2026-01-09T00:00", "2026-01-13T00:00"}},
      {"a step is no star", "0 0 */10 * mon", "UTC", "2026-01-02T00:00", {"2026-01-05T00:00", "2026-01-11T00:00"}},
      {"a shorthand", "@weekly", "UTC", "2026-01-01T00:00", {"2026-01-04T00:00", "2026-01-11T00:00"}},
      {"a period", "@every 1h30m", "UTC", "2026-01-01T00:00", {"2026-01-01T01:30", "2026-01-01T03:00"}},
      {"no leap day in 2100", "0 0 29 2 *", "UTC", "2095-01-01T00:00", {"2096-02-29T00:00", "2104-02-29T00:00"}},
      {"a zone", "@daily", "Asia/Kolkata", "2026-01-01T00:00", {"2026-01-01T18:30", "2026-01-02T18:30"}},
      {"a time that the clocks jump over runs once, as they jump",
       "15,45 2 * * *",
       "Europe/Berlin",
       "2026-03-28T01:30",
       {"2026-03-28T01:45", "2026-03-29T01:00", "2026-03-30T00:15"}},
      {"a time that comes twice runs once",
       "30 2 * * *",
       "Europe/Berlin",
       "2026-10-24T12:00",
       {"2026-10-25T00:30", "2026-10-26T01:30"}},
      {"an hourly one keeps its pace in autumn",
       "10,40 * * * *",
       "Europe/Berlin",
       "2026-10-25T00:00",
       {"2026-10-25T00:10", "2026-10-25T00:40", "2026-10-25T01:10", "2026-10-25T01:40", "2026-10-25T02:10"}},
      {"and in spring", "30 * * * *", "Europe/Berlin", "2026-03-29T00:00", {"2026-03-29T00:30", "2026-03-29T01:30"}},
  }));
  INFO(row.why);
  const Result<Schedule> schedule = Schedule::Parse(row.text, row.zone);
  REQUIRE(schedule);
  std::string previous = row.after;
  for (const std::string& run : row.runs) {
    CHECK(MinuteText(schedule->NextAfter(MinuteAt(previous))) == run);
    CHECK(MinuteText(schedule->NextAfter(MinuteAt(run) - 1ns)) == run);
    CHECK(MinuteText(schedule->LatestUpTo(MinuteAt(run))) == run);
    if (previous != row.after) CHECK(MinuteText(schedule->LatestUpTo(MinuteAt(run) - 1ns)) == previous);
    previous = run;
  }
}

TEST_CASE("a schedule has no run on a day that does not exist, nor beyond the clock's range") {
  const Result<Schedule> never = Schedule::Parse("0 0 30 2 *", "UTC");
  CHECK_FALSE(never->NextAfter(WallTime()));
  CHECK_FALSE(never->LatestUpTo(WallTime()));
  CHECK_FALSE(Schedule::Parse("* * * * *", "")->NextAfter(WallTime::max()));
  CHECK_FALSE(Schedule().NextAfter(WallTime()));
}

TEST_CASE("a bad schedule or zone is refused") {
  for (const char* text : {"", "* * * *", "* * * * * *", "60 * * * *", "* 24 * * *", "* * 0 * *", "* * * 13 *",
                           "* * * * 7", "5-1 * * * *", "*/0 * * * *", "1/2/3 * * * *", "1-2-3 * * * *", ", * * * *",
                           "* * * * fry", "@reboot", "@every 10s", "@every soon", "TZ=UTC * * * * *"}) {
    INFO(text);
    CHECK(Schedule::Parse(text, "").Is(Code::kInvalid));
  }
  for (const char* zone :
       {"Local", "localtime", "Mars/Olympus", "/usr/share/zoneinfo/UTC", "Europe/../UTC", "Europe"}) {
    INFO(zone);
    CHECK(Schedule::Parse("@daily", zone).Is(Code::kNotFound));
  }
}

}  // namespace
}  // namespace podloop
