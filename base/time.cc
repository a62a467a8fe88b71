#include "base/time.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Whether `text` matches `shape`, in which 0 stands for any digit.
bool HasShape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](char got, char want) {
    return want == '0' ? kDigits.find(got) != std::string_view::npos : got == want;
  });
}

int NumberAt(std::string_view text, size_t at, size_t size) {
  return ParseNumber<int>(text.substr(at, size)).value_or(0);
}

std::string InUnits(Duration duration, Duration unit) {
  std::string fraction = std::to_string((unit + duration % unit).count()).substr(1);
  fraction.erase(fraction.find_last_not_of('0') + 1);
  return fmt::format("{}{}{}", duration / unit, fraction.empty() ? "" : ".", fraction);
}

}  // namespace

std::string FormatTime(WallTime time, int fraction_digits) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  // A status holds eight times, and with fmt they were a third of the cost of serving it.
  std::string text = "0000-00-00T00:00:00.000000000Z";
  const auto put = [&text](size_t end, int64_t number) {
    for (; number > 0; number /= 10) text[--end] = static_cast<char>('0' + number % 10);
  };
  put(4, static_cast<int>(date.year()));  // A WallTime reaches from 1677 to 2262.
  put(7, static_cast<unsigned>(date.month()));
  put(10, static_cast<unsigned>(date.day()));
  put(13, clock.hours().count());
  put(16, clock.minutes().count());
  put(19, clock.seconds().count());
  put(29, clock.subseconds().count());
  text.resize(fraction_digits > 0 ? 20 + fraction_digits : 19);
  text += 'Z';
  return text;
}

std::optional<WallTime> ParseTime(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  if (!HasShape(text.substr(0, kShape.size()), kShape)) return std::nullopt;
  const int year = NumberAt(text, 0, 4);
  const auto date = std::chrono::year(year) / NumberAt(text, 5, 2) / NumberAt(text, 8, 2);
  const int hour = NumberAt(text, 11, 2), minute = NumberAt(text, 14, 2), second = NumberAt(text, 17, 2);
  // Nanoseconds in 64 bits reach no further.
  if (!date.ok() || year < 1679 || year > 2261 || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  WallTime time = std::chrono::sys_days(date) + hour * 1h + minute * 1min + second * 1s;

  text.remove_prefix(kShape.size());
  if (text.starts_with('.')) {
    const size_t end = text.find_first_not_of(kDigits, 1);
    if (end == 1 || end == std::string_view::npos) return std::nullopt;
    time += Duration(NumberAt(fmt::format("{:0<9}", text.substr(1, end - 1)), 0, 9));
    text.remove_prefix(end);
  }
  if (text == "Z") return time;
  if (!HasShape(text, "+00:00") && !HasShape(text, "-00:00")) return std::nullopt;
  const Duration offset = NumberAt(text, 1, 2) * 1h + NumberAt(text, 4, 2) * 1min;
  return text[0] == '+' ? time - offset : time + offset;
}

std::string FormatDuration(Duration duration) {
  if (duration == 0s) return "0s";
  if (duration < 0s) return "-" + FormatDuration(-std::max(duration, -Duration::max()));
  if (duration < 1us) return InUnits(duration, 1ns) + "ns";
  if (duration < 1ms) return InUnits(duration, 1us) + "µs";
  if (duration < 1s) return InUnits(duration, 1ms) + "ms";
  std::string text;
  if (duration >= 1h) text += fmt::format("{}h", duration / 1h);
  if (duration >= 1min) text += fmt::format("{}m", duration % 1h / 1min);
  return text + InUnits(duration % 1min, 1s) + "s";
}

std::optional<Duration> ParseDuration(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, Duration>, 7> kUnits{
      {{"ns", 1ns}, {"us", 1us}, {"µs", 1us}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}}};
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text == "0") return 0s;
  if (text.empty()) return std::nullopt;
  long double total = 0;
  while (!text.empty()) {
    const size_t unit_at = std::min(text.find_first_not_of("0123456789."), text.size());
    const size_t end = std::min(text.find_first_of("0123456789.", unit_at), text.size());
    const auto number = ParseNumber<double>(text.substr(0, unit_at));
    const auto* unit =
        std::ranges::find(kUnits, text.substr(unit_at, end - unit_at), &std::pair<std::string_view, Duration>::first);
    if (!number || unit == kUnits.end()) return std::nullopt;
    total += static_cast<long double>(*number) * unit->second.count();
    text.remove_prefix(end);
  }
  // A century leaves room to add the result to any clock reading.
  if (total > static_cast<long double>(Duration(std::chrono::years(100)).count())) return std::nullopt;
  return Duration(std::llround(negative ? -total : total));
}

}  // namespace podloop
