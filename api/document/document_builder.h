#pragma once

// What the YAML and JSON readers share: events in, documents out, within the limits of document.h.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "api/document/document.h"

namespace podloop {

// "spec" and "containers" give "spec.containers". A very long key is cut.
std::string MemberPath(std::string_view parent, std::string_view key);

// Each step returns false once reading has failed.
class DocumentBuilder {
 public:
  explicit DocumentBuilder(std::string_view file) : file_(file) {}

  // The line of the events that follow.
  void MoveTo(int line) { line_ = line; }
  bool WantsKey() const { return !open_.empty() && open_.back().value.is_object() && !open_.back().key; }

  // As a key, a number or a boolean stands for its text.
  bool Add(json::value value, std::string_view anchor = {});
  bool AddAlias(std::string_view anchor);
  // The key "<<": the value that follows is merged into the mapping.
  bool AddMergeKey();
  bool Open(json::value empty_collection, std::string_view anchor = {});
  bool Close();
  bool Fail(std::string message);

  Documents Finish() && { return std::move(result_); }

 private:
  struct Collection {
    json::value value;
    std::string anchor;
    uint64_t path_hash = 0;
    std::optional<std::string> key;  // Of the value being read.
    int key_line = 0;
    bool merging = false;
    json::object merged_keys;  // Those that a later key may override without a warning.
  };
  struct Anchored {
    json::value value;
    size_t bytes = 0;
    size_t height = 0;
  };

  bool SetKey(const json::value& key);
  uint64_t NoteNextLine();
  bool Remember(std::string_view anchor, const json::value& value);
  bool ChargeCopy(size_t bytes);
  bool Place(json::value value);
  bool Merge(json::value source);
  void WarnOfDuplicate(std::string_view key, std::string message, bool loses_value);
  std::string PathTo(size_t depth) const;

  std::string file_;
  int line_ = 1;
  std::vector<Collection> open_;
  std::map<std::string, Anchored, std::less<>> anchors_;
  Document document_;
  size_t values_ = 0;
  size_t copied_bytes_ = 0;
  size_t duplicates_ = 0;
  Documents result_;
};

// The first invisible character in a line, as in `; line 2 has the invisible character "\xa0" at column 3`, or nothing.
// It shows no other part of the text, which may hold a secret. `line` and `column` are where the text begins.
std::string ShowInvisible(std::string_view text, size_t line, size_t column = 1);

Documents ReadYaml(std::string_view text, std::string_view file);
Documents ReadJson(std::string_view text, std::string_view file);

}  // namespace podloop
