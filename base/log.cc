#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "base/json.h"
#include "base/text.h"
#include "base/time.h"

namespace podloop::log {
namespace {

struct LevelFacts {
  std::string_view name;
  spdlog::level::level_enum level;
  int syslog_priority;
};
constexpr std::array<LevelFacts, 5> kLevels{{{"debug", spdlog::level::debug, 7},
                                             {"info", spdlog::level::info, 6},
                                             {"warn", spdlog::level::warn, 4},
                                             {"error", spdlog::level::err, 3},
                                             {"off", spdlog::level::off, 0}}};

bool WritesToJournal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat ours{};
  return stream != nullptr && fstat(STDERR_FILENO, &ours) == 0 &&
         fmt::format("{}:{}", ours.st_dev, ours.st_ino) == stream;
}

struct Output {
  Output() {
    logger.set_level(spdlog::level::trace);
    logger.set_pattern("%v");
  }
  spdlog::logger logger{"podloop", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  bool journal = WritesToJournal();
};

std::atomic<Level> threshold = Level::kInfo;
std::atomic<Format> line_format = Format::kText;

}  // namespace

void SetFormat(Format format) { line_format = format; }
void SetLevel(Level level) { threshold = level; }
Level CurrentLevel() { return threshold; }
std::string_view Name(Level level) { return kLevels.at(static_cast<size_t>(level)).name; }

std::optional<Level> ParseLevel(std::string_view name) {
  for (const Level level : {Level::kDebug, Level::kInfo, Level::kWarn, Level::kError}) {
    if (Name(level) == name) return level;
  }
  return std::nullopt;
}

void Write(Level level, fmt::string_view format, fmt::format_args args) {
  if (level < threshold) return;
  static Output& output = *new Output;  // Never destroyed: a pool thread may log while the process exits.
  const LevelFacts& facts = kLevels.at(static_cast<size_t>(level));
  const std::string message = fmt::vformat(format, args);
  const std::string time = FormatTime(std::chrono::system_clock::now(), 3);
  std::string line = output.journal ? fmt::format("<{}>", facts.syslog_priority) : "";
  if (line_format == Format::kJson) {
    line += json::serialize(json::object{{"time", time}, {"level", facts.name}, {"msg", ValidUtf8(message)}});
  } else {
    line += output.journal ? Printable(message) : fmt::format("{} {:5} {}", time, facts.name, Printable(message));
  }
  output.logger.log(facts.level, spdlog::string_view_t(line));
}

}  // namespace podloop::log
