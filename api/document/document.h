#pragma once

// Reads YAML as Kubernetes does (1.1 scalars, anchors, merge keys) and JSON. UTF-16 needs a byte order mark.

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "api/document/problem.h"
#include "base/json.h"

namespace podloop {

// Limits for one file.
inline constexpr size_t kMaxFileBytes = 10 << 20;
inline constexpr size_t kMaxNesting = 100;
inline constexpr size_t kMaxValues = 2'000'000;
inline constexpr size_t kMaxAliasBytes = 32 << 20;  // What anchors and aliases copy, at 64 bytes a value plus its text.
inline constexpr size_t kMaxProblems = 1000;        // Of each severity.

struct Document {
  json::value value;
  // A warning for each key that is given twice. The last value counts.
  std::vector<Problem> duplicates;
  // The hash of each field's path with its line, sorted.
  std::vector<std::pair<uint64_t, int>> lines;

  // The line of a path such as "spec.containers[0].image", or else of its nearest ancestor that is in the file.
  int LineOf(std::string_view path = "") const;
};

struct Documents {
  std::vector<Document> documents;  // Without the empty ones. None if there is an error.
  std::optional<Problem> error;
  bool undecodable = false;          // The error is that the bytes are not text.
  std::set<std::string> outer_keys;  // Of the mappings that lie in no other, as far as reading got.
};

// `file` is only for messages.
Documents ReadDocuments(std::string_view bytes, std::string_view file);

}  // namespace podloop
