// Links: api_apps

#include "api/apps/schedule.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  const Result<Schedule> schedule = Schedule::Parse(input, "Europe/Berlin");
  if (!schedule) return;
  // Just before the clocks go forward, and back.
  for (const WallTime now : {WallTime(1'774'745'990s), WallTime(1'792'889'990s)}) {
    const std::optional<WallTime> next = schedule->NextAfter(now);
    if (!next) continue;
    Require(*next > now && schedule->LatestUpTo(*next) == next, "the next run is later, and is a run");
    Require(schedule->LatestUpTo(*next - 1s) == schedule->LatestUpTo(now), "no run is passed over");
  }
}
