#include "api/apps/schedule.h"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>

#include "api/schema/findings.h"
#include "base/text.h"

namespace podloop {
namespace {

struct CronUnit {
  std::string_view name;
  int low;
  int high;
  std::string_view words{};  // The names of the values from `low` on.
};
constexpr CronUnit kCronUnits[] = {
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31},
    {"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
    {"day of the week", 0, 6, "sun mon tue wed thu fri sat"},
};
constexpr std::pair<std::string_view, std::string_view> kCronShorthands[] = {
    {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"}, {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@hourly", "0 * * * *"},
};
// Eight years can pass between two leap days.
constexpr int kDaysToSearch = 8 * 366 + 2;
// No zone moves its clocks back by more, so runs that are further apart on the clock happen in that order.
constexpr int kLongestShiftMinutes = 3 * 60;
// What a WallTime can hold, less a margin.
constexpr int64_t kFarthestSecond = 9'000'000'000;

struct CronField {
  uint64_t values = 0;
  bool star = false;

  bool Has(int value) const { return (values >> value & 1) != 0; }
};

std::optional<int> ParseCronValue(std::string_view text, const CronUnit& unit) {
  const std::vector<std::string_view> words = Words(unit.words);
  const auto word = std::ranges::find(words, Lower(text));
  if (word != words.end()) return unit.low + static_cast<int>(word - words.begin());
  const std::optional<int> number = ParseNumber<int>(text);
  return number && *number >= unit.low && *number <= unit.high ? number : std::nullopt;
}

// One of *, N and N-M, with or without /STEP.
bool AddCronRange(std::string_view text, const CronUnit& unit, CronField& field) {
  const size_t slash = text.find('/');
  const bool stepped = slash != std::string_view::npos;
  const std::optional<int> step = stepped ? ParseNumber<int>(text.substr(slash + 1)) : 1;
  const std::string_view range = text.substr(0, slash);
  const bool star = range == "*" || range == "?";
  const size_t dash = range.find('-');
  const std::optional<int> first = star ? unit.low : ParseCronValue(range.substr(0, dash), unit);
  std::optional<int> last = star || stepped ? unit.high : first;
  if (dash != std::string_view::npos) last = ParseCronValue(range.substr(dash + 1), unit);
  if (!first || !last || !step || *first > *last || *step < 1) return false;
  for (int64_t value = *first; value <= *last; value += *step) field.values |= uint64_t{1} << value;
  field.star |= star && *step == 1;
  return true;
}

Result<CronField> ParseCronField(std::string_view text, const CronUnit& unit) {
  CronField field;
  for (const std::string_view range : Split(text, ',')) {
    if (range.empty() || AddCronRange(range, unit, field)) continue;
    return Error{
        fmt::format("the {} must be *, a value from {} to {} or a rising range, with an optional /step, got {}",
                    unit.name, unit.low, unit.high, Quoted(range)),
        Code::kInvalid};
  }
  if (field.values == 0) return Error{fmt::format("the {} has no value", unit.name), Code::kInvalid};
  return field;
}

// The library would also take a path, or a name of its own for the machine's zone.
bool IsZoneName(std::string_view name) {
  const auto is_part = [](std::string_view part) {
    return !part.empty() && part.size() <= 14 && !part.starts_with('.') && !part.starts_with('-') &&
           Lower(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._+-") == std::string::npos;
  };
  return name.size() <= 64 && name != "localtime" && std::ranges::all_of(Split(name, '/'), is_part);
}

std::optional<WallTime> WallTimeOfSecond(std::optional<int64_t> second) {
  if (!second || std::abs(*second) > kFarthestSecond) return std::nullopt;
  return WallTime(Seconds(*second));
}

int64_t UnixSecondOf(WallTime time) { return std::chrono::floor<Seconds>(time.time_since_epoch()).count(); }

}  // namespace

struct Schedule::Rules {
  CronField minutes, hours, days, months, weekdays;
  absl::TimeZone zone;
  int64_t every_seconds = 0;  // For @every, which has none of the above.

  Status Read(std::string_view text) {
    if (text.find("TZ=") != std::string_view::npos) return Error{"must not name a zone; use timeZone", Code::kInvalid};
    for (const auto& [shorthand, meaning] : kCronShorthands) {
      if (Trim(text) == shorthand) text = meaning;
    }
    const std::vector<std::string_view> words = Words(text);
    if (words.size() == 2 && words[0] == "@every") return ReadPeriod(words[1]);
    if (words.size() != std::size(kCronUnits)) {
      return Error{
          "must be minute, hour, day of the month, month and day of the week, as in \"30 2 * * *\", or a "
          "word such as @daily, got " +
              Quoted(text),
          Code::kInvalid};
    }
    size_t index = 0;
    for (CronField* field : {&minutes, &hours, &days, &months, &weekdays}) {
      const Result<CronField> parsed = ParseCronField(words[index], kCronUnits[index]);
      if (!parsed) return parsed.error();
      *field = *parsed;
      ++index;
    }
    return {};
  }

  Status ReadPeriod(std::string_view text) {
    const std::optional<Duration> period = ParseDuration(text);
    if (!period || *period < 1min || *period % 1min != 0s) {
      return Error{"@every needs whole minutes, such as 5m or 1h30m, got " + Quoted(text), Code::kInvalid};
    }
    every_seconds = *period / 1s;
    return {};
  }

  bool RunsOn(absl::CivilDay day) const {
    if (!months.Has(day.month())) return false;
    // Abseil counts from Monday.
    const bool by_weekday = weekdays.Has((static_cast<int>(absl::GetWeekday(day)) + 1) % 7);
    return days.star || weekdays.star ? days.Has(day.day()) && by_weekday : days.Has(day.day()) || by_weekday;
  }

  // When a run for this reading of the clock is due. A schedule for every hour keeps its pace when the clocks change.
  // Any other runs once: at the first of two such readings, or as the clocks jump over it.
  std::array<std::optional<absl::Time>, 2> RunsFor(absl::CivilMinute reading) const {
    const absl::TimeZone::TimeInfo when = zone.At(reading);
    const bool hourly = hours.values == (1U << 24) - 1;
    if (when.kind == absl::TimeZone::TimeInfo::SKIPPED) return {hourly ? std::nullopt : std::optional(when.trans)};
    return {when.pre, hourly ? std::optional(when.post) : std::nullopt};
  }

  // The run that is nearest to `from` or at it, going forward for a `way` of 1 and back for -1.
  std::optional<int64_t> Nearest(int64_t from, int way) const {
    if (every_seconds > 0) {
      const int64_t past = (from % every_seconds + every_seconds) % every_seconds;
      return from - past + (way > 0 && past > 0 ? every_seconds : 0);
    }
    absl::CivilMinute reading = absl::ToCivilMinute(absl::FromUnixSeconds(from), zone) - way * kLongestShiftMinutes;
    absl::CivilMinute end = reading + way * kDaysToSearch * 24 * 60;
    std::optional<int64_t> best;
    for (; (end - reading) * way > 0; reading += way) {
      const absl::CivilDay day(reading);
      if (!RunsOn(day)) {
        reading = absl::CivilMinute(day) + (way > 0 ? 24 * 60 - 1 : 0);
        continue;
      }
      if (!hours.Has(reading.hour()) || !minutes.Has(reading.minute())) continue;
      for (const std::optional<absl::Time>& run : RunsFor(reading)) {
        if (!run) continue;
        const int64_t second = absl::ToUnixSeconds(*run);
        if ((second - from) * way < 0) continue;
        if (!best) end = reading + way * kLongestShiftMinutes;
        if (!best || (second - *best) * way < 0) best = second;
      }
    }
    return best;
  }
};

Result<Schedule> Schedule::Parse(std::string_view text, std::string_view zone) {
  auto rules = std::make_shared<Rules>();
  if (const Status read = rules->Read(text); !read) return read.error();
  if (zone.empty()) {
    rules->zone = absl::LocalTimeZone();
  } else if (!IsZoneName(zone) || !absl::LoadTimeZone(std::string(zone), &rules->zone)) {
    return Error{
        fmt::format("unknown time zone {}; use one from /usr/share/zoneinfo, such as Europe/Berlin", Quoted(zone)),
        Code::kNotFound};
  }
  Schedule schedule;
  schedule.text_ = zone.empty() ? std::string(text) : fmt::format("{} ({})", text, zone);
  schedule.rules_ = std::move(rules);
  return schedule;
}

std::optional<WallTime> Schedule::NextAfter(WallTime time) const {
  return rules_ ? WallTimeOfSecond(rules_->Nearest(UnixSecondOf(time) + 1, 1)) : std::nullopt;
}

std::optional<WallTime> Schedule::LatestUpTo(WallTime time) const {
  return rules_ ? WallTimeOfSecond(rules_->Nearest(UnixSecondOf(time), -1)) : std::nullopt;
}

}  // namespace podloop
