#include "agent/ctl/views/views.h"

#include "agent/ctl/views/formats.h"
#include "api/document/document.h"
#include "base/text.h"
#include "base/words.h"
#include "test/support/catch.h"

namespace podloop::ctl {
namespace {

TEST_CASE("ages are spelled as kubectl spells them") {
  const std::map<Duration, std::string> ages{{-5s, "0s"},      {119s, "119s"}, {192s, "3m12s"}, {47min + 5s, "47m"},
                                             {303min, "5h3m"}, {47h, "47h"},   {50h, "2d2h"},   {300h, "12d"}};
  for (const auto& [age, text] : ages) CHECK(words::Roughly(age) == text);
  CHECK(words::Shorten("añb", 2) == "a…");
}

TEST_CASE("a table lines up by characters, fits the terminal and disarms escapes") {
  Table table({.width = 40}, {"NAME", "NOTE"});
  table.Add({{"größe"}, {.text = std::string(60, 'x'), .may_cut = true}});
  table.Add({{"a\x1b"}, {""}});
  CHECK(table.Take() == "NAME    NOTE\ngröße   " + std::string(31, 'x') + "…\na\\x1b\n");
}

TEST_CASE("colour and wrapping are for terminals only") {
  const std::string text = "one two three four five six seven `eight nine`";
  CHECK(Terminal().Paragraph(Ink::kRed, "A", 2, text) == "A " + text + "\n");
  CHECK(Terminal{.width = 32}.Paragraph(Ink::kRed, "A", 2, text) ==
        "A one two three four five six\n  seven `eight nine`\n");
  CHECK(Terminal{.colour = true}.Paint(Ink::kRed, "\x1b[2J") == "\x1b[31m\\x1b[2J\x1b[0m");
}

TEST_CASE("YAML and JSON output read back as the same value") {
  const json::value value =
      *ParseJson(R"({"a": ["yes", "1.0", "0o7", "", "x: y", "x #y", "a:", "- b", "null", "two\nlines",
      "\u001b\u007f\u009b", "größe", "/bin/sh", 1, 0.5, true, null, [], {}, [[1, 2], {"k": [3], "l": {"m": 4}}]], "on": {"~": 1}})");
  for (const std::string& text : {ToYaml(value), ToPrettyJson(value)}) {
    INFO(text);
    const Documents read = ReadDocuments(text, "out");
    REQUIRE(read.documents.size() == 1);
    CHECK(read.documents[0].value == value);
    CHECK(text.find_first_of("\x1b\x7f") == std::string::npos);
  }
}

TEST_CASE("a diff shows what changed, with a little around it") {
  const auto diff = [](std::string_view a, std::string_view b) { return Join(DiffLines(a, b, 1), "|"); };
  CHECK(diff("a\nb\n", "a\nb\n").empty());
  CHECK(diff("", "a\n") == "+a");
  CHECK(diff("a\nb\nc\nd\n", "a\nb\nX\nd\n") == " b|-c|+X| d");
  CHECK(diff("a\nb\nc\nd\ne\nf\n", "b\nc\nd\ne\nf\ng\n") == "-a| b|...| f|+g");
}

TEST_CASE("why shows cause, evidence, output and what comes next") {
  const json::value why =
      *ParseJson(R"({"namespace": "shop", "shortName": "web", "status": "CrashLoopBackOff", "tone": "bad",
      "why": [{"tone": "bad", "cause": "It exited 1.", "evidence": ["one", "two"], "output": ["\u001b]0;x"], "next": "Again."},
              {"tone": "busy", "cause": "A trial."}]})");
  CHECK(ShowWhy({}, why) == R"(shop/web is not ready: CrashLoopBackOff

  Cause     It exited 1.
  Evidence  one
            two
  Output    | \x1b]0;x
  Next      Again.

  Also      A trial.
)");
}

}  // namespace
}  // namespace podloop::ctl
