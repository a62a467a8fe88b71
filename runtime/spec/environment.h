#pragma once

#include "api/node.h"
#include "runtime/spec/resolved.h"

namespace podloop {

// A container's variables, and expansion against them. Pure. Errors never hold a value.
class Environment {
 public:
  static Result<Environment> Of(const Pod& pod, const Container& container, const std::vector<std::string>& pod_ips,
                                const Resolved& resolved, const NodeFacts& node);

  const StringMap& variables() const { return variables_; }
  void AddMissing(const StringMap& more) { variables_.insert(more.begin(), more.end()); }
  Result<std::string> Expand(std::string_view text);
  // For subPathExpr, where a variable that is unknown or empty is an error.
  Result<std::string> ExpandStrictly(std::string_view text);

 private:
  Status Import(const EnvFrom& source, const Resolved& resolved);
  Status Set(const std::string& name, const Result<std::string>& value);
  const std::string* Find(std::string_view name) const;

  StringMap variables_;
  // A few lines that each double the last would otherwise fill the memory. The kernel takes less than this anyway.
  size_t room_ = 8 << 20;
};

}  // namespace podloop
