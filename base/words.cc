#include "base/words.h"

#include <fmt/core.h>

#include <array>
#include <ctime>

#include "base/text.h"

namespace podloop::words {

std::string Shorten(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return ValidUtf8(text);
  while (bytes > 0 && (static_cast<unsigned char>(text[bytes]) & 0xC0) == 0x80) --bytes;
  return ValidUtf8(text.substr(0, bytes)) + "…";
}

std::string Count(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string Times(int64_t number) {
  constexpr std::array<std::string_view, 9> kSmall{"once",        "twice",       "three times",
                                                   "four times",  "five times",  "six times",
                                                   "seven times", "eight times", "nine times"};
  return number >= 1 && number <= 9 ? std::string(kSmall[number - 1]) : Count(number, "time");
}

std::string Roughly(Duration duration) {
  const int64_t seconds = std::max<int64_t>(duration / 1s, 0);
  const int64_t minutes = seconds / 60;
  const int64_t hours = minutes / 60;
  const auto both = [](int64_t large, char large_unit, int64_t small, char small_unit) {
    return fmt::format("{}{}", large, large_unit) + (small > 0 ? fmt::format("{}{}", small, small_unit) : "");
  };
  if (minutes < 2) return fmt::format("{}s", seconds);
  if (hours < 3) return both(minutes, 'm', minutes < 10 ? seconds % 60 : 0, 's');
  if (hours < 48) return both(hours, 'h', hours < 8 ? minutes % 60 : 0, 'm');
  return both(hours / 24, 'd', hours < 8 * 24 ? hours % 24 : 0, 'h');
}

std::string Clock(WallTime time, WallTime now) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 32> text{};
  const bool recent = std::chrono::abs(now - time) < 24h;
  return {text.data(), std::strftime(text.data(), text.size(), recent ? "%H:%M:%S" : "%Y-%m-%d %H:%M:%S", &local)};
}

std::string ShortId(std::string_view id) { return std::string(id.substr(id.find_last_of(":/") + 1, 12)); }

}  // namespace podloop::words
