#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace podloop {

enum class Severity { kError, kWarning };

// Something wrong with a file that a person wrote. It never quotes Secret data or env values.
struct Problem {
  enum class Kind { kOther, kUnknownField, kDuplicateField, kUnknownKind, kSkippedKind, kHeldBack };

  std::string file;
  int line = 0;       // From 1; 0 for the file as a whole.
  std::string field;  // Such as spec.containers[0].image; may be empty.
  std::string message;
  Severity severity = Severity::kError;
  Kind kind = Kind::kOther;
  std::string object;  // Such as "Pod default/web", where known.
  // For unknown and duplicate fields and unknown kinds: what was found, spelled so that moving it about in the file
  // changes nothing, as in spec.containers[app].securityContex.
  std::string key;
  bool operator==(const Problem&) const = default;
};

// "web.yaml:14: spec.containers[0].image: is required", safe for a terminal. It does not show the severity.
std::string Describe(const Problem& problem);
bool HasErrors(std::span<const Problem> problems);

// The candidate that `word` is most likely a misspelling of; empty if none is close.
std::string_view Closest(std::string_view word, std::span<const std::string_view> candidates);
// "did you mean livenessProbe?", or empty.
std::string DidYouMean(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace podloop
