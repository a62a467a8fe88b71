#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace podloop::debug {

// As kubectl's -l takes it: "app=web,tier!=db,zone in (a,b),ring notin (0),canary,!legacy,generation>2".
class LabelSelector {
 public:
  // An empty one matches all.
  static Result<LabelSelector> Parse(std::string_view text);
  bool Matches(const StringMap& labels) const;

 private:
  struct Requirement {
    enum class Test { kExists, kAbsent, kIn, kNotIn, kGreater, kLess };
    std::string key;
    Test test = Test::kExists;
    std::vector<std::string> values{};

    bool Holds(const StringMap& labels) const;
  };
  static Result<Requirement> ParseRequirement(std::string_view text);

  std::vector<Requirement> requirements_;
};

}  // namespace podloop::debug
