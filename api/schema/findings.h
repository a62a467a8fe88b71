#pragma once

// Collects a file's problems, and knows where in the file each field is.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "api/document/document.h"

namespace podloop {

class Findings {
 public:
  explicit Findings(std::string_view file) : file_(file) {}

  // Paths from now on are in `document`, which must outlive them.
  void Enter(const Document& document);
  // Problems from now on belong to this object, such as "Pod default/web".
  void SetObject(std::string object) { object_ = std::move(object); }

  // Only the first error at or below a path is kept, since the rest would follow from it.
  void Fail(const std::string& path, std::string message);
  void Warn(const std::string& path, std::string message, Problem::Kind kind = Problem::Kind::kOther);
  // Reports the fields at or below `path` that are given twice, each only once.
  void ReportDuplicates(std::string_view path);
  void DropDuplicates(std::string_view path);
  // Whether `path` is given twice, with different values.
  bool IsRepeated(const std::string& path) const;
  // In the order in which they were found.
  std::span<const Problem> problems() const { return problems_; }

  int LineOf(std::string_view path) const { return document_->LineOf(path); }
  size_t errors() const { return errors_; }
  bool HasRoomFor(Severity severity) const {
    return (severity == Severity::kError ? errors_ : warnings_) < kMaxProblems;
  }
  std::vector<Problem> Finish() &&;

 private:
  void Add(Problem problem);

  std::string file_;
  const Document* document_ = nullptr;
  std::string object_;
  std::set<std::string, std::less<>> failed_;
  std::multimap<std::string, const Problem*, std::less<>> duplicates_;  // By path; those not yet reported.
  size_t errors_ = 0;
  size_t warnings_ = 0;
  std::vector<Problem> problems_;
};

// A value that knows its path, so that a rule can say `probe["periodSeconds"].Fail("...")`.
class Cursor : public JsonView {
 public:
  Cursor(JsonView value, std::string path, Findings& findings)
      : JsonView(value), path_(std::move(path)), findings_(&findings) {}

  Cursor operator[](std::string_view key) const;
  Cursor At(size_t index) const;
  std::vector<Cursor> Each() const;
  JsonView view() const { return static_cast<const JsonView&>(*this); }
  const std::string& path() const { return path_; }
  Findings& findings() const { return *findings_; }

  void Fail(std::string message) const { findings_->Fail(path_, std::move(message)); }
  void FailIf(bool wrong, std::string_view message) const {
    if (wrong) Fail(std::string(message));
  }
  // Fails if the field is set.
  void Forbid(std::string_view message) const { FailIf(static_cast<bool>(*this), message); }
  void Warn(std::string message, Problem::Kind kind = Problem::Kind::kOther) const {
    findings_->Warn(path_, std::move(message), kind);
  }

 private:
  std::string path_;
  Findings* findings_;
};

// `text` in quotes, cut if it is long.
std::string Quoted(std::string_view text);

}  // namespace podloop
