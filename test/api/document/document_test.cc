#include "api/document/document.h"

#include <fmt/format.h>

#include "test/support/catch.h"

namespace podloop {
namespace {

using namespace std::string_literals;

// The documents as JSON, or the error.
std::string AsJson(std::string_view bytes) {
  const Documents read = ReadDocuments(bytes, "f");
  if (read.error) return Describe(*read.error);
  std::string text;
  for (const Document& document : read.documents) text += json::serialize(document.value);
  return text;
}

std::string Utf16(std::u16string_view text, bool little_endian) {
  std::string bytes;
  for (const char16_t unit : u"\ufeff" + std::u16string(text)) {
    for (const bool low : {little_endian, !little_endian}) bytes += static_cast<char>(low ? unit & 0xff : unit >> 8);
  }
  return bytes;
}

TEST_CASE("YAML and JSON are read as Kubernetes reads them") {
  const auto [text, want] = GENERATE(table<std::string, std::string>({
      {"[yes, No, on, OFF, y, ~, null, 'yes', yEs]", R"([true,false,true,false,true,null,null,"yes","yEs"])"},
      {"[0644, 0o17, 0x10, 0b11, 1_000, -7, +7, 0]", "[420,15,16,3,1000,-7,7,0]"},
      {"[.5, 64e6, 089]", "[5E-1,6.4E7,8.9E1]"},
      {R"({"a": [0e999, 1e-999, -1.7976931348623157e308]})", R"({"a":[0E0,0E0,-1.7976931348623157E308]})"},
      {"[2001-01-01, 1:30, 1.2.3, 1e, 0o, 1e999, inf, -]",
       R"(["2001-01-01","1:30","1.2.3","1e","0o","1e999","inf","-"])"},
      {"[!!str 1, !!int '2', !!binary aGk=, !mine 3]", R"(["1",2,"hi","3"])"},
      {"{on: a, 010: b, 1.50: c}", R"({"true":"a","8":"b","1.5":"c"})"},
      {"a: &x {k: 1}\nb: *x", R"({"a":{"k":1},"b":{"k":1}})"},
      {"<<: [{a: 1, b: 1}, {a: 2, c: 2}]\nb: 3", R"({"a":1,"c":2,"b":3})"},
      {"a: 1\n<<: {a: 2}", R"({"a":2})"},
      {"'<<': 1", R"({"<<":1})"},
      {"a: >-\n  x\n  y\nb: |\n  z\n", R"({"a":"x y","b":"z\n"})"},
      {"# note\n---\na: 1\n---\n---\nb: 2\n...\n", R"({"a":1}{"b":2})"},
      {"\ufeffa: |\r\n  x\r\n---\r\nb: 2\r\n", R"({"a":"x\n"}{"b":2})"},
      {"{\n\t\"a\": \"\\ud83d\\ude00\\/\"\n}\n{\"b\":[1]} {}\n", "{\"a\":\"\U0001f600/\"}{\"b\":[1]}{}"},
      {"{\"a\": 1}\n---\nb: 2", R"({"a":1}{"b":2})"},
      {Utf16(u"a: é\U0001f600", true), "{\"a\":\"é\U0001f600\"}"},
      {Utf16(u"{\"a\":\t1}", false), R"({"a":1})"},
      {"a: b:\u00a0c\nd: '\u00a0'", "{\"a\":\"b:\u00a0c\",\"d\":\"\u00a0\"}"},
      {"'\u00a0a': 1", "{\"\u00a0a\":1}"},
      {"a: \u00a0b", "{\"a\":\"\u00a0b\"}"},
      {"\ufeff{\r\n\t\"a\":[1,\"\\/\"]\r\n}\r\n", R"({"a":[1,"/"]})"},
      {"{a: /tmp, \"b\": \"//\"}", R"({"a":"/tmp","b":"//"})"},
      {"---\n{\"a\": /tmp,}", R"({"a":"/tmp"})"},
      {"", ""},
  }));
  CHECK(AsJson(text) == want);
}

TEST_CASE("a file that cannot be read says where and why") {
  const auto [text, place, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"a:\n\tb: 1", "f:2:", "not tabs"},
      {"a: [1\nb: 2\n", "f:2:", "starts on line 1"},
      {"a: 1\nb: caf\xe9 x\n", "f:2:", "UTF-8"},
      {"a\0b"s, "f:1:", "control characters"},
      {"\xff\xfe\x00\xd8"s, "f:", "UTF-16"},
      {"a: {{ name }}", "f:1:", "template"},
      {"a: 1\n---\nb: *hunter2", "f:3:", "no anchor"},
      {"a: &x [*x]", "f:1:", "no anchor"},
      {"<<: 1", "f:1:", "takes a mapping"},
      {"a: .inf", "f:1:", "finite"},
      {"{\n\"a\": [1, 2.5e99999993]}", "f:2:", "too large"},
      {"{\"a\": -1.8e308}", "f:1:", "too large"},
      {"{\"a\": 1" + std::string(309, '0') + "}", "f:1:", "too large"},
      {"a: !!int b", "f:1:", "tag"},
      {"{\n\"a\": 1\n\"b\": 2}", "f:3:", "JSON at column 1"},
      {"{\"é\": hunter2}", "f:1:", "JSON at column 7"},
      {"{\n\"a\": 1 // note\n}", "f:2:", "JSON at column 8"},
      {"{\n\"a\":\u00a0\"hunter2\"}", "f:2:", R"(line 2 has the invisible character "\xa0" at column 5)"},
      {"a: 1\né:\u00a0hunter2\nc: 1\n", "f:3:", R"(line 2 has the invisible character "\xa0" at column 3)"},
      {"a: 'hunter2'\u200b\n", "f:1:", R"(line 1 has the invisible character "\u200b" at column 13)"},
      {"a:\n\u00a0\u00a0b: hunter2\n", "f:2:", R"(line 2 has the invisible character "\xa0" at column 1)"},
      {"a: 1\n---\n\ufeffb:\n  c: hunter2\nd: 1\n", "f:5:", R"(line 3 has the invisible character "\ufeff")"},
      {Utf16(u"a: 1\n---\n\ufeffb: 2\nc: 3\n", true), "f:4:", "joined"},
      {"a: 1\n\ufeff---\nb: 2\n", "f:2:", R"(line 2 has the invisible character "\ufeff")"},
      {"\ufeff{\"a\": 1}\n\ufeff{}", "f:2:", R"(line 2 has the invisible character "\ufeff")"},
      {"```yaml\na: 1\n```\n", "f:1:", "YAML at column 1"},
      {Utf16(u"a: 1\nb: ]", true), "f:2:", "YAML at column 4"},
  }));
  CHECK_THAT(AsJson(text), StartsWith(place) && Contains(cause) && !Contains("hunter2"));
}

TEST_CASE("each limit holds exactly") {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(AsJson(nested(kMaxNesting)) == nested(kMaxNesting));
  CHECK_THAT(AsJson(nested(kMaxNesting + 1)), Contains("levels deep"));
  CHECK_THAT(AsJson("{\"a\":" + nested(1 << 20) + "}"), Contains("levels deep"));
  CHECK_THAT(AsJson("a: &x " + nested(60) + "\nb: " + nested(60).insert(60, "*x")), Contains("levels deep"));
  CHECK(AsJson("#" + std::string(kMaxFileBytes - 1, 'x')).empty());
  CHECK_THAT(AsJson(std::string(kMaxFileBytes + 1, ' ')), Contains("larger than 10 MiB"));

  std::string laughs = "a0: &a0 [x]\n";
  for (int i = 1; i < 30; ++i) laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  CHECK_THAT(AsJson(laughs), Contains("expand to more than"));
}

TEST_CASE("fields know their lines, and duplicates are named") {
  const std::string text = GENERATE("\na:\n  b.c: 1\n  list:\n  - x\n  - k: 1\n    k: 2\n",
                                    "\n{\"a\": {\n\"b.c\": 1,\n\"list\": [\n\"x\",\n{\"k\": 1,\n\"k\": 2}]}}");
  const Documents read = ReadDocuments(text, "f");
  REQUIRE(read.documents.size() == 1);
  const Document& document = read.documents[0];
  CHECK(document.LineOf() == 2);
  CHECK(document.LineOf("a.b.c") == 3);
  CHECK(document.LineOf("a.list[0]") == 5);
  CHECK(document.LineOf("a.list[1].k") == 7);
  CHECK(document.LineOf("a.list[1].absent.too") == 6);
  REQUIRE(document.duplicates.size() == 1);
  CHECK(Describe(document.duplicates[0]) == "f:7: a.list[1].k: duplicate field; the last one counts");
  CHECK(ReadDocuments("<<: {a: 1}\na: 2", "f").documents.at(0).duplicates.empty());
}

TEST_CASE("a misspelling gets a suggestion only when one is close") {
  const std::string_view words[] = {"livenessProbe", "readinessProbe", "env", "Pod"};
  CHECK(DidYouMean("livenesProbe", words) == "did you mean livenessProbe?");
  CHECK(Closest("readiness_probe", words) == "readinessProbe");
  CHECK(Closest("Pdo", words) == "Pod");
  CHECK(Closest("tty", words).empty());
}

}  // namespace
}  // namespace podloop
