#include <fmt/core.h>

#include "agent/server/byte_range.h"
#include "agent/server/journal_query.h"
#include "base/text.h"
#include "test/support/catch.h"

namespace podloop {
namespace {

TEST_CASE("a Range header picks one part of ten bytes") {
  const std::pair<const char*, const char*> rows[] = {{"", "whole"},
                                                      {"lines=1-2", "whole"},
                                                      {"bytes=0-1,4-5", "whole"},
                                                      {"bytes=2-4", "2 5"},
                                                      {"bytes=4-", "4 10"},
                                                      {"bytes=4-18446744073709551615", "4 10"},
                                                      {"bytes=-3", "7 10"},
                                                      {"bytes=-99", "0 10"},
                                                      {"bytes=10-", "refused"},
                                                      {"bytes=5-4", "refused"},
                                                      {"bytes=-0", "refused"},
                                                      {"bytes=-", "refused"},
                                                      {"bytes=", "refused"},
                                                      {"bytes=a-b", "refused"}};
  for (const auto& [header, want] : rows) {
    INFO(header);
    const auto range = ParseByteRange(header, 10);
    CHECK((!range ? "refused" : *range ? fmt::format("{} {}", (*range)->begin, (*range)->end) : "whole") == want);
  }
}

TEST_CASE("a node log query becomes journalctl's options and nothing else") {
  const std::pair<const char*, const char*> rows[] = {
      {"query=podloop&query=a@b.service", "--unit=podloop --unit=a@b.service"},
      {"query=--file&pattern=-x+y", "--unit=--file --grep=-x y"},
      {"query=a&sinceTime=1970-01-01T00:01:00Z&tailLines=5&boot=-1", "--unit=a --since=@60 --lines=5 --boot=-1"},
      {"query=", "refused"},
      {"query=a*", "refused"},
      {"query=a&query=b&query=c&query=d&query=e", "refused"},
      {"query=a&untilTime=today", "refused"},
      {"query=a&tailLines=-1", "refused"},
      {"query=a&boot=1", "refused"}};
  for (const auto& [query, want] : rows) {
    INFO(query);
    const auto command = JournalCommand(ParseQuery(query).value());
    CHECK((command ? Join({command->begin() + 4, command->end()}, " ") : "refused") == want);
  }
}

}  // namespace
}  // namespace podloop
