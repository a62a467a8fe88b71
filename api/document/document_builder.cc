#include "api/document/document_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kMaxKeyInPath = 320;
constexpr size_t kBytesPerValue = 64;

// Adds the size of `value` to `bytes` and returns how deeply it nests.
size_t Measure(JsonView value, size_t& bytes) {
  size_t height = 0;
  bytes += kBytesPerValue + value.Text().size();
  for (const json::value& item : value.Items()) height = std::max(height, Measure(item, bytes));
  for (const auto& member : value.Members()) {
    bytes += member.key().size();
    height = std::max(height, Measure(member.value(), bytes));
  }
  return height + (value.Value().is_structured() ? 1 : 0);
}

std::string TooDeep() { return fmt::format("is nested more than {} levels deep", kMaxNesting); }

}  // namespace

std::string MemberPath(std::string_view parent, std::string_view key) {
  std::string path(parent);
  if (!path.empty()) path += '.';
  return key.size() <= kMaxKeyInPath ? path.append(key) : path + ValidUtf8(key.substr(0, kMaxKeyInPath));
}

std::string ShowInvisible(std::string_view text, size_t line, size_t column) {
  for (; !text.empty(); ++column) {
    size_t length = 1;
    while (length < text.size() && (text[length] & 0xc0) == 0x80) ++length;
    // fmt's debug format escapes what Unicode does not count as printable.
    const std::string shown = length > 1 ? fmt::format("{:?}", ValidUtf8(text.substr(0, length))) : "";
    if (shown.starts_with("\"\\")) {
      return fmt::format("; line {} has the invisible character {} at column {}", line, shown, column);
    }
    text.remove_prefix(length);
  }
  return "";
}

bool DocumentBuilder::Add(json::value value, std::string_view anchor) {
  if (!Remember(anchor, value)) return false;
  if (WantsKey()) return SetKey(value);
  NoteNextLine();
  return Place(std::move(value));
}

bool DocumentBuilder::AddAlias(std::string_view anchor) {
  const auto found = anchors_.find(anchor);
  // The name is not shown: it may be an unquoted password that starts with "*".
  if (found == anchors_.end()) return Fail("this alias has no anchor before it; if it is text, put it in quotes");
  if (open_.size() + found->second.height > kMaxNesting) return Fail(TooDeep());
  return ChargeCopy(found->second.bytes) && Add(found->second.value);
}

bool DocumentBuilder::AddMergeKey() {
  open_.back().merging = true;
  return SetKey("<<");
}

bool DocumentBuilder::Open(json::value empty_collection, std::string_view anchor) {
  if (WantsKey()) return Fail("a key must be plain text; if this is a {{ template }}, fill it in first");
  if (open_.size() == kMaxNesting) return Fail(TooDeep());
  const uint64_t path_hash = NoteNextLine();
  open_.push_back({.value = std::move(empty_collection), .anchor = std::string(anchor), .path_hash = path_hash});
  return true;
}

bool DocumentBuilder::Close() {
  Collection closed = std::move(open_.back());
  open_.pop_back();
  return Remember(closed.anchor, closed.value) && Place(std::move(closed.value));
}

bool DocumentBuilder::Fail(std::string message) {
  if (!result_.error) result_.error = Problem{.file = file_, .line = line_, .message = std::move(message)};
  result_.documents.clear();
  return false;
}

bool DocumentBuilder::SetKey(const json::value& key) {
  if (key.is_null() || key.is_structured()) return Fail("a key must be plain text; put it in quotes");
  open_.back().key = key.is_string()   ? JsonView(key).String()
                     : key.is_double() ? fmt::format("{}", key.get_double())
                                       : json::serialize(key);
  open_.back().key_line = line_;
  const auto is_mapping = [](const Collection& collection) { return collection.value.is_object(); };
  if (std::none_of(open_.begin(), open_.end() - 1, is_mapping)) result_.outer_keys.insert(*open_.back().key);
  return true;
}

// Records where the value that begins now is, and returns the hash of its path.
uint64_t DocumentBuilder::NoteNextLine() {
  uint64_t hash = Fingerprint("");
  int line = line_;
  if (!open_.empty()) {
    const Collection& parent = open_.back();
    if (parent.key) {
      hash = Fingerprint(*parent.key, Fingerprint(open_.size() > 1 ? "." : "", parent.path_hash));
      line = parent.key_line;
    } else {
      hash = Fingerprint(fmt::format("[{}]", parent.value.get_array().size()), parent.path_hash);
    }
  }
  document_.lines.emplace_back(hash, line);
  return hash;
}

bool DocumentBuilder::Remember(std::string_view anchor, const json::value& value) {
  if (anchor.empty()) return true;
  size_t bytes = 0;
  const size_t height = Measure(value, bytes);
  if (!ChargeCopy(bytes)) return false;
  anchors_.insert_or_assign(std::string(anchor), Anchored{value, bytes, height});
  return true;
}

bool DocumentBuilder::ChargeCopy(size_t bytes) {
  copied_bytes_ += bytes;
  return copied_bytes_ <= kMaxAliasBytes ||
         Fail(fmt::format("anchors and aliases expand to more than {} MiB", kMaxAliasBytes >> 20));
}

bool DocumentBuilder::Place(json::value value) {
  if (++values_ > kMaxValues) return Fail(fmt::format("holds more than {} values", kMaxValues));
  if (open_.empty()) {
    document_.value = std::move(value);
    std::ranges::sort(document_.lines);
    if (!document_.value.is_null()) result_.documents.push_back(std::move(document_));
    document_ = {};
    anchors_.clear();
    return true;
  }
  Collection& parent = open_.back();
  if (!parent.key) {
    parent.value.get_array().push_back(std::move(value));
    return true;
  }
  if (std::exchange(parent.merging, false)) {
    if (!Merge(std::move(value))) return false;
  } else {
    const auto [member, fresh] = parent.value.get_object().emplace(*parent.key, nullptr);
    if (!fresh && parent.merged_keys.erase(*parent.key) == 0) {
      WarnOfDuplicate(*parent.key, "duplicate field; the last one counts", member->value() != value);
    }
    member->value() = std::move(value);
  }
  parent.key.reset();
  return !result_.error;
}

bool DocumentBuilder::Merge(json::value source) {
  if (json::array* sources = source.if_array()) {
    // The first of a list wins, so it goes in last.
    return std::all_of(sources->rbegin(), sources->rend(),
                       [this](json::value& one) { return Merge(one.is_object() ? std::move(one) : json::value()); });
  }
  if (!source.is_object()) return Fail("\"<<\" takes a mapping or a list of mappings");
  Collection& target = open_.back();
  for (auto& member : source.get_object()) {
    // Against the YAML specification, Kubernetes lets a merge override the keys before it.
    const bool fresh = target.value.get_object().insert_or_assign(member.key(), std::move(member.value())).second;
    if (target.merged_keys.emplace(member.key(), nullptr).second && !fresh) {
      WarnOfDuplicate(member.key(), "is overridden by the \"<<\" after it; put \"<<\" first", true);
    }
  }
  return true;
}

void DocumentBuilder::WarnOfDuplicate(std::string_view key, std::string message, bool loses_value) {
  if (++duplicates_ > kMaxProblems) {
    Fail(fmt::format("has more than {} duplicate fields; put a line \"---\" between objects", kMaxProblems));
    return;
  }
  const std::string path = MemberPath(PathTo(open_.size() - 1), key);
  document_.duplicates.push_back({.file = file_,
                                  .line = open_.back().key_line,
                                  .field = path,
                                  .message = std::move(message),
                                  .severity = Severity::kWarning,
                                  .kind = loses_value ? Problem::Kind::kDuplicateField : Problem::Kind::kOther,
                                  .key = path});
}

std::string DocumentBuilder::PathTo(size_t depth) const {
  std::string path;
  for (const Collection& step : std::span(open_).first(depth)) {
    path = step.key ? MemberPath(path, *step.key) : fmt::format("{}[{}]", path, step.value.get_array().size());
  }
  return path;
}

}  // namespace podloop
