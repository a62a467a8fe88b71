#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/ctl/commands/presenting.h"
#include "agent/ctl/doctor/doctor.h"
#include "base/words.h"

namespace podloop::ctl {
namespace {

std::string Tally(const std::vector<Check>& checks) {
  const auto count = [&](Check::Result result) { return std::ranges::count(checks, result, &Check::result); };
  if (count(Check::Result::kOk) == std::ssize(checks)) return "All is well";
  std::string text = fmt::format("{}, {}", words::Count(count(Check::Result::kFailed), "failure"),
                                 words::Count(count(Check::Result::kWarning), "warning"));
  if (const int64_t skipped = count(Check::Result::kSkipped); skipped > 0) {
    text += fmt::format(", {} skipped", words::Count(skipped, "check"));
  }
  return text;
}

constexpr std::array<std::pair<std::string_view, Ink>, 4> kCheckResults{
    {{"ok", Ink::kGreen}, {"warning", Ink::kYellow}, {"failed", Ink::kRed}, {"skipped", Ink::kYellow}}};

json::value EncodeChecks(const std::vector<Check>& checks) {
  json::array items;
  for (const Check& check : checks) {
    const std::string_view result = kCheckResults[static_cast<size_t>(check.result)].first;
    items.push_back(
        json::object{{"name", check.name}, {"result", result}, {"finding", check.finding}, {"remedy", check.remedy}});
  }
  return json::object{{"items", std::move(items)}};
}

std::string ShowChecks(const Terminal& terminal, const std::vector<Check>& checks) {
  std::string text;
  for (const Check& check : checks) {
    const auto& [result, ink] = kCheckResults[static_cast<size_t>(check.result)];
    text += terminal.Paragraph(ink, fmt::format("{:9}{}", result, check.name), 24, check.finding);
    if (!check.remedy.empty()) text += terminal.Paragraph(ink, "", 24, check.remedy);
  }
  return fmt::format("{}\n{}.\n", text, Tally(checks));
}

}  // namespace

Result<int> Doctor(Client& client, const Options& options) {
  const Result<Machine> machine = Examine(client, options.config, options.words);
  if (!machine) return machine.error();
  const std::vector<Check> checks = Diagnose(*machine);
  if (WantsData(options)) {
    PrintData(options, EncodeChecks(checks));
  } else {
    Print(ShowChecks(Terminal::Of(stdout), checks));
  }
  return std::ranges::count(checks, Check::Result::kFailed, &Check::result) > 0 ? kExitFailed : 0;
}

}  // namespace podloop::ctl
