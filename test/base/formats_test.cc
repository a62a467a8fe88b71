#include "base/json.h"
#include "base/metrics.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/time.h"
#include "test/support/catch.h"

namespace podloop {

TEST_CASE("durations and times are read and written as Go does") {
  const auto [text, duration] = GENERATE(table<const char*, Duration>({{"0s", 0s},
                                                                       {"250ms", 250ms},
                                                                       {"1.5s", 1500ms},
                                                                       {"1m20s", 80s},
                                                                       {"5m0s", 300s},
                                                                       {"2h0m1s", 7201s},
                                                                       {"-10s", -10s}}));
  CHECK(FormatDuration(duration) == text);
  CHECK(ParseDuration(text) == duration);
  for (const char* bad : {"", "10", "s", "1 s", "1d", "1e3s", "9999999999h"}) CHECK_FALSE(ParseDuration(bad));

  CHECK(FormatTime(*ParseTime("2024-02-29T23:30:00.25-01:00"), 3) == "2024-03-01T00:30:00.250Z");
  for (const char* bad : {"2023-02-29T00:00:00Z", "2024-01-01T00:00:00", "2024-01-01T00:00:00.Z"})
    CHECK_FALSE(ParseTime(bad));
}

TEST_CASE("users' text stays text") {
  CHECK(Printable("caf\xc3\xa9\n\x1b[2J\xc2\x9b\xff") == "caf\xc3\xa9\\n\\x1b[2J\\xc2\\x9b\\xff");
  CHECK(ValidUtf8("a\xc3(\xed\xa0\x80\xf0\x9f\x99\x82") == "a\uFFFD(\uFFFD\uFFFD\uFFFD\U0001F642");
  MetricsWriter writer;
  writer.Gauge("up", "Help.").Add(1, {{"pod", "a\"\n\\"}});
  CHECK(writer.Take() == "# HELP up Help.\n# TYPE up gauge\nup{pod=\"a\\\"\\n\\\\\"} 1\n");
}

TEST_CASE("only well-formed UTF-8 is valid, and it stays as it is") {
  const auto [text, valid] = GENERATE(table<std::string, bool>({
      {"", true},
      {"plain\x7f", true},
      {"\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xf0\x90\x80\x80\xf4\x8f\xbf\xbf", true},
      {"\x80", false},
      {"\xc1\xbf", false},  // These three are longer than need be.
      {"\xe0\x9f\xbf", false},
      {"\xf0\x8f\xbf\xbf", false},
      {"\xed\xa0\x80", false},      // A surrogate.
      {"\xf4\x90\x80\x80", false},  // Beyond U+10FFFF.
      {"cut \xe2\x82", false},
  }));
  CAPTURE(Printable(text));
  CHECK(IsValidUtf8(text) == valid);
  CHECK((ValidUtf8(text) == text) == valid);
  CHECK(ValidUtf8(std::string(text)) == ValidUtf8(text));
}

TEST_CASE("JSON that is read can be written again") {
  const std::string too_large = GENERATE("1e999", "[1, -2.5e99999993]", R"({"a": [{"b": 1.8e308}]})");
  CHECK(ParseJson(too_large).Is(Code::kInvalid));
  const Result<json::value> extremes = ParseJson(R"({"a": [1.7976931348623157e308, 1e-999]})");
  REQUIRE(extremes);
  CHECK(ParseJson(json::serialize(*extremes)));
}

// If this fails, every stored checkpoint would read as damaged.
TEST_CASE("fingerprints never change") {
  CHECK(Fingerprint("foobar") == 0x85944171f73967e8);
  CHECK(Fingerprint("bar", Fingerprint("foo")) == Fingerprint("foobar"));
}

TEST_CASE("a kernel file's value is found only at the start of a line") {
  const std::string_view text = "inactive_file 1\nfile_mapped 2\nfile  3 kB \nlast 4";
  CHECK(ValueAfter(text, "file ") == "3 kB");
  CHECK(ValueAfter(text, "last") == "4");
  CHECK(ValueAfter(text, "active_file").empty());
}

TEST_CASE("base64 goes both ways and refuses what is not") {
  const auto [bytes, text] =
      GENERATE(table<const char*, const char*>({{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo\xff", "Zm9v/w=="}}));
  CHECK(EncodeBase64(bytes) == text);
  CHECK(DecodeBase64(text) == bytes);
  CHECK(DecodeBase64(std::string("\n") + text + "\r\n") == bytes);
  for (const char* bad : {"Zg", "Z===", "====", "Zg==Zg==", "Z=g=", "Z g=", "    Zg==", "Zm9v----"})
    CHECK_FALSE(DecodeBase64(bad));
}

}  // namespace podloop
