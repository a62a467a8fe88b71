#include "agent/debug/label_selector.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/schema/formats.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::debug {
namespace {

// At the commas that are outside parentheses.
std::vector<std::string_view> SplitRequirements(std::string_view text) {
  std::vector<std::string_view> parts;
  bool in_set = false;
  size_t begin = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(' || text[at] == ')') in_set = text[at] == '(';
    if (text[at] != ',' || in_set) continue;
    parts.push_back(text.substr(begin, at - begin));
    begin = at + 1;
  }
  parts.push_back(text.substr(begin));
  return parts;
}

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = Trim(text.substr(prefix.size()));
  return true;
}

}  // namespace

Result<LabelSelector> LabelSelector::Parse(std::string_view text) {
  LabelSelector selector;
  if (Trim(text).empty()) return selector;
  for (const std::string_view part : SplitRequirements(text)) {
    Result<Requirement> requirement = ParseRequirement(Trim(part));
    if (!requirement) {
      return Error{
          fmt::format("in the selector, \"{}\": {}", words::Shorten(Trim(part), 200), requirement.error().message),
          Code::kInvalid};
    }
    selector.requirements_.push_back(std::move(*requirement));
  }
  return selector;
}

Result<LabelSelector::Requirement> LabelSelector::ParseRequirement(std::string_view text) {
  using enum Requirement::Test;
  const Error misspelt{"it must be KEY, !KEY, KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY>N or KEY<N"};
  const bool negated = TakePrefix(text, "!");
  Requirement requirement{std::string(text.substr(0, text.find_first_of(" \t=!<>()")))};
  if (requirement.key.empty()) return misspelt;
  if (const std::string_view fault = SyntaxFault(Syntax::kQualifiedName, requirement.key); !fault.empty())
    return Error{fmt::format("the key {}", fault)};
  TakePrefix(text, requirement.key);

  if (text.empty()) {
    requirement.test = negated ? kAbsent : kExists;
    return requirement;
  }
  if (negated) return misspelt;
  if (const bool greater = TakePrefix(text, ">"); greater || TakePrefix(text, "<")) {
    if (!ParseNumber<int64_t>(text)) return Error{"the value must be a whole number"};
    requirement.test = greater ? kGreater : kLess;
    requirement.values.emplace_back(text);
  } else if (const bool differs = TakePrefix(text, "!="); differs || TakePrefix(text, "==") || TakePrefix(text, "=")) {
    requirement.test = differs ? kNotIn : kIn;
    requirement.values.emplace_back(text);
  } else if (const bool among = TakePrefix(text, "in"); among || TakePrefix(text, "notin")) {
    if (!TakePrefix(text, "(") || !text.ends_with(')')) return misspelt;
    text.remove_suffix(1);
    requirement.test = among ? kIn : kNotIn;
    for (const std::string_view value : Split(text, ',')) requirement.values.emplace_back(Trim(value));
    // As in Kubernetes, () holds the empty value.
    if (requirement.values.empty()) requirement.values.emplace_back();
  } else {
    return misspelt;
  }
  for (const std::string& value : requirement.values) {
    if (const std::string_view fault = SyntaxFault(Syntax::kLabelValue, value); !fault.empty())
      return Error{fmt::format("the value {}", fault)};
  }
  return requirement;
}

bool LabelSelector::Matches(const StringMap& labels) const {
  return std::ranges::all_of(requirements_, [&](const Requirement& requirement) { return requirement.Holds(labels); });
}

bool LabelSelector::Requirement::Holds(const StringMap& labels) const {
  using enum Test;
  const auto label = labels.find(key);
  if (label == labels.end()) return test == kAbsent || test == kNotIn;
  if (test == kExists || test == kAbsent) return test == kExists;
  if (test == kIn || test == kNotIn) return (std::ranges::count(values, label->second) > 0) == (test == kIn);
  const std::optional<int64_t> number = ParseNumber<int64_t>(label->second);
  const int64_t bound = *ParseNumber<int64_t>(values.front());
  return number && (test == kGreater ? *number > bound : *number < bound);
}

}  // namespace podloop::debug
