// Links: runtime_logs
#include "runtime/logs/log_record.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  const auto record = ParseLogRecord(input);
  if (!record) return;
  Require(record->text.size() < input.size(), "the text is a part of the line");
  Require(!FormatTime(record->time, 9).empty(), "its time can be shown");
}
