#include "runtime/logs/log_record.h"

namespace podloop {
namespace {

std::optional<std::string_view> TakeField(std::string_view& line) {
  const size_t space = line.find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  const std::string_view field = line.substr(0, space);
  line.remove_prefix(space + 1);
  return field;
}

}  // namespace

std::optional<LogRecord> ParseLogRecord(std::string_view line) {
  const auto stamp = TakeField(line);
  const auto stream = TakeField(line);
  const auto tags = TakeField(line);
  if (!tags || (stream != "stdout" && stream != "stderr")) return std::nullopt;
  const auto time = ParseTime(*stamp);
  if (!time) return std::nullopt;
  LogRecord record{*time, std::string(line)};
  if (tags->substr(0, tags->find(':')) != "P") record.text += '\n';
  return record;
}

}  // namespace podloop
