#include "api/schema/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/document/document_builder.h"
#include "api/schema/formats.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kMaxQuoted = 80;

// `path` with each index replaced by the item's name, or by nothing.
std::string WithoutPositions(JsonView value, std::string_view path) {
  std::string key;
  while (true) {
    const size_t open = path.find('[');
    const size_t close = path.find(']', open);
    if (close == std::string_view::npos) return key.append(path);
    for (const std::string_view step : Split(path.substr(0, open), '.')) {
      if (!step.empty()) value = value[step];
    }
    const size_t index = ParseNumber<size_t>(path.substr(open + 1, close - open - 1)).value_or(SIZE_MAX);
    value = index < value.Items().size() ? JsonView(value.Items()[index]) : JsonView();
    const std::string_view name = (value["metadata"] ? value["metadata"] : value)["name"].Text();
    key += fmt::format("{}[{}]", path.substr(0, open), Matches(Syntax::kDataKey, name) ? name : "");
    path.remove_prefix(close + 1);
  }
}

}  // namespace

void Findings::Enter(const Document& document) {
  document_ = &document;
  failed_.clear();
  object_.clear();
  duplicates_.clear();
  for (const Problem& duplicate : document.duplicates) duplicates_.emplace(duplicate.field, &duplicate);
}

void Findings::Fail(const std::string& path, std::string message) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find_first_of(".[", end + 1);
    if (failed_.contains(std::string_view(path).substr(0, end))) return;
  }
  if (HasRoomFor(Severity::kError)) failed_.insert(path);
  Add({.line = LineOf(path), .field = path, .message = std::move(message)});
}

void Findings::Warn(const std::string& path, std::string message, Problem::Kind kind) {
  Add({.line = LineOf(path),
       .field = path,
       .message = std::move(message),
       .severity = Severity::kWarning,
       .kind = kind});
}

void Findings::ReportDuplicates(std::string_view path) {
  for (auto at = duplicates_.lower_bound(path); at != duplicates_.end() && at->first.starts_with(path); ++at) {
    Add(*at->second);
  }
  DropDuplicates(path);
}

void Findings::DropDuplicates(std::string_view path) {
  auto at = duplicates_.lower_bound(path);
  while (at != duplicates_.end() && at->first.starts_with(path)) at = duplicates_.erase(at);
}

bool Findings::IsRepeated(const std::string& path) const {
  for (auto [at, end] = duplicates_.equal_range(path); at != end; ++at) {
    if (at->second->kind == Problem::Kind::kDuplicateField) return true;
  }
  return false;
}

void Findings::Add(Problem problem) {
  const bool room = HasRoomFor(problem.severity);
  ++(problem.severity == Severity::kError ? errors_ : warnings_);
  if (!room) return;
  problem.file = file_;
  problem.object = object_;
  problem.key = WithoutPositions(document_->value, problem.field);
  problems_.push_back(std::move(problem));
}

std::vector<Problem> Findings::Finish() && {
  std::ranges::sort(problems_, {}, [](const Problem& one) { return std::tie(one.line, one.field, one.message); });
  if (!HasRoomFor(Severity::kError) || !HasRoomFor(Severity::kWarning)) {
    problems_.push_back({.file = file_,
                         .message = fmt::format("only the first {} errors and warnings are shown", kMaxProblems),
                         .severity = Severity::kWarning});
  }
  return std::move(problems_);
}

Cursor Cursor::operator[](std::string_view key) const { return {view()[key], MemberPath(path_, key), *findings_}; }

Cursor Cursor::At(size_t index) const { return {Items()[index], fmt::format("{}[{}]", path_, index), *findings_}; }

std::vector<Cursor> Cursor::Each() const {
  std::vector<Cursor> items;
  items.reserve(Items().size());
  for (size_t i = 0; i < Items().size(); ++i) items.push_back(At(i));
  return items;
}

std::string Quoted(std::string_view text) {
  return fmt::format("\"{}{}\"", ValidUtf8(text.substr(0, kMaxQuoted)), text.size() > kMaxQuoted ? "..." : "");
}

}  // namespace podloop
