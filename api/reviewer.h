#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/loop/task.h"
#include "base/result.h"

namespace podloop {

struct UserInfo {
  std::string name;
  std::string uid{};
  std::vector<std::string> groups{};
  std::map<std::string, std::vector<std::string>> extra{};
  auto operator<=>(const UserInfo&) const = default;
};

// May `user` do `verb` to nodes/`subresource` of this node?
struct AccessQuestion {
  UserInfo user;
  std::string verb;
  std::string subresource;
  auto operator<=>(const AccessQuestion&) const = default;
};

// Asks the API server. An error means that there was no verdict. The caller caches, and sets the deadline.
class Reviewer {
 public:
  virtual ~Reviewer() = default;
  // A TokenReview. Nothing if the token is not valid.
  virtual Task<Result<std::optional<UserInfo>>> ReviewToken(std::string token) = 0;
  // A SubjectAccessReview.
  virtual Task<Result<bool>> ReviewAccess(AccessQuestion question) = 0;
};

}  // namespace podloop
