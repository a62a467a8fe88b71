#pragma once

#include <string>

#include "agent/cluster/client/api_server.h"
#include "api/reviewer.h"

namespace podloop {

// Lets the API server judge the callers of the node's HTTPS port.
class ApiReviewer final : public Reviewer {
 public:
  ApiReviewer(ApiServer& api, std::string node_name) : api_(api), node_name_(std::move(node_name)) {}

  Task<Result<std::optional<UserInfo>>> ReviewToken(std::string token) override;
  Task<Result<bool>> ReviewAccess(AccessQuestion question) override;

 private:
  Task<ApiServer::Answer> Review(const std::string& group, const std::string& kind, json::object spec,
                                 ApiServer::Traffic traffic);

  ApiServer& api_;
  std::string node_name_;
};

}  // namespace podloop
