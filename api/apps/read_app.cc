#include "api/apps/read_app.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/apps/bind_volumes.h"
#include "api/apps/build_app.h"
#include "api/apps/check_app.h"
#include "api/apps/object_defaults.h"
#include "api/apps/object_reader.h"
#include "api/apps/unrendered.h"

namespace podloop {
namespace {

// The limits of one file on values and aliases would add up over many.
constexpr size_t kMaxExpandedBytes = 4 * kMaxAppBytes;
constexpr size_t kMaxUnreadableFiles = 20;

// Roughly what a value takes in memory.
size_t ExpandedSize(JsonView value) {
  size_t bytes = 64 + value.Text().size();
  for (const JsonView item : value.Items()) bytes += ExpandedSize(item);
  for (const auto& member : value.Members()) bytes += member.key().size() + ExpandedSize(member.value());
  return bytes;
}

Problem ProblemOfApp(std::string_view name, std::string message) {
  return {.file = fmt::format("app {}", name), .message = std::move(message)};
}

std::optional<Problem> CheckAppSize(std::string_view name, std::span<const AppFile> files) {
  if (files.size() > kMaxAppFiles) return ProblemOfApp(name, fmt::format("has more than {} files", kMaxAppFiles));
  size_t bytes = 0;
  for (const AppFile& file : files) bytes += file.bytes.size();
  if (bytes > kMaxAppBytes) return ProblemOfApp(name, fmt::format("is larger than {} MiB", kMaxAppBytes >> 20));
  return std::nullopt;
}

// What the manifest folder only warns of is an error in an app, as under kubectl's strict validation.
std::vector<Problem> StrictProblems(Findings findings) {
  const bool incomplete = !findings.HasRoomFor(Severity::kWarning);
  std::vector<Problem> problems = std::move(findings).Finish();
  for (Problem& problem : problems) {
    const bool duplicate = problem.kind == Problem::Kind::kDuplicateField;
    if (duplicate || problem.kind == Problem::Kind::kUnknownField) problem.severity = Severity::kError;
    if (duplicate && problem.message.starts_with("duplicate field")) problem.message = "duplicate field; remove one";
  }
  // An unknown field may be among those that are not shown.
  if (incomplete) problems.back().severity = Severity::kError;
  return problems;
}

class AppReader {
 public:
  explicit AppReader(std::string_view name) : name_(name) {}

  // Gives a problem that ends the reading, and makes all others pointless.
  std::optional<Problem> Read(const AppFile& file) {
    if (unreadable_.size() == kMaxUnreadableFiles) return std::nullopt;
    Documents read = ReadDocuments(file.bytes, file.path);
    if (std::optional<Problem> unrendered = FindUnrendered(name_, file, read)) return unrendered;
    if (read.error) unreadable_.push_back(std::move(*read.error));
    Findings& findings = findings_.emplace_back(file.path);
    for (Document& given : read.documents) {
      expanded_bytes_ += ExpandedSize(given.value);
      if (expanded_bytes_ > kMaxExpandedBytes) {
        return ProblemOfApp(name_, fmt::format("takes more than {} MiB once read", kMaxExpandedBytes >> 20));
      }
      Document& document = documents_.emplace_back(std::move(given));
      reader_.Read(file.path, document, findings);
      if (reader_.IsOverfull()) return ProblemOfApp(name_, fmt::format("has more than {} objects", kMaxAppObjects));
      // Later checks need only its lines.
      document.value = nullptr;
      document.duplicates.clear();
    }
    return std::nullopt;
  }

  AppReading Finish() && {
    AppObjects& objects = reader_.objects();
    // Whatever the others seem to lack may be in a file that cannot be read.
    if (unreadable_.empty()) {
      BindVolumes(objects);
      CheckApp(objects);
    }
    AppReading reading{.problems = Problems(), .network_policies = std::move(objects.network_policies)};
    if (HasErrors(reading.problems)) return reading;
    json::array stored;
    for (auto& [title, object] : objects.read) {
      if (HasEffect(object.value, objects)) stored.push_back(StoredFormOf(std::move(object.value)));
    }
    reading.app = BuildApp(name_, stored);
    return reading;
  }

 private:
  std::vector<Problem> Problems() {
    std::vector<Problem> problems = std::move(unreadable_);
    size_t errors = 0;
    size_t warnings = 0;
    for (Findings& findings : findings_) {
      for (Problem& problem : StrictProblems(std::move(findings))) {
        size_t& count = problem.severity == Severity::kError ? errors : warnings;
        if (++count <= kMaxProblems + 1) problems.push_back(std::move(problem));
      }
    }
    std::ranges::sort(problems, {},
                      [](const Problem& one) { return std::tie(one.file, one.line, one.field, one.message); });
    if (reader_.count() == 0 && !HasErrors(problems)) {
      problems.push_back(ProblemOfApp(
          name_, fmt::format("holds no object; if it was piped in, see whether that command failed. To remove the app, "
                             "run: podloopctl delete {}",
                             name_)));
    }
    return problems;
  }

  std::string_view name_;
  std::vector<Problem> unreadable_;
  std::deque<Findings> findings_;
  std::deque<Document> documents_;
  size_t expanded_bytes_ = 0;
  ObjectReader reader_;
};

}  // namespace

Status CheckAppName(std::string_view name) {
  const std::string_view fault = SyntaxFault(Syntax::kDnsLabel, name);
  if (fault.empty()) return {};
  return Error{fmt::format("an app's name {}, got {}", fault, Quoted(name)), Code::kInvalid};
}

AppReading ReadApp(std::string_view name, std::span<const AppFile> files) {
  std::optional<Problem> fatal = CheckAppSize(name, files);
  if (!fatal) fatal = FindUnrendered(name, files);
  AppReader reader(name);
  for (const AppFile& file : files) {
    if (!fatal) fatal = reader.Read(file);
  }
  return fatal ? AppReading{.problems = {std::move(*fatal)}} : std::move(reader).Finish();
}

Result<AppPtr> LoadApp(std::string_view name, std::string_view objects) {
  const Result<json::value> parsed = ParseJson(objects);
  const auto is_object = [](JsonView object) { return object["kind"] && object["metadata"]["name"]; };
  if (!parsed || !parsed->is_array() || !std::ranges::all_of(parsed->get_array(), is_object)) {
    return Error{fmt::format("the stored objects of app {} are damaged", name), Code::kInvalid};
  }
  return BuildApp(name, parsed->get_array());
}

}  // namespace podloop
