#pragma once

#include <map>

#include "agent/apps/interfaces/claim_store.h"
#include "api/settings.h"
#include "base/loop/async.h"

namespace podloop {

// Claims as folders under the root folder. It holds nothing in memory but what is under way.
class ClaimFolders final : public ClaimStore {
 public:
  ClaimFolders(Loop& loop, const PathSettings& paths);
  ~ClaimFolders() override;

  Task<Result<std::string>> OwnerOf(std::string ns, std::string name) override;
  Task<Status> Provide(std::string app, ClaimSpec claim) override;
  Task<Result<BoundVolume>> Bind(PodPtr pod, ClaimVolume claim) override;
  Task<Result<std::vector<ClaimReport>>> List() override;
  Task<Status> Remove(std::string ns, std::string name) override;

 private:
  class Jobs;
  std::string root_;
  std::shared_ptr<Jobs> jobs_;
};

}  // namespace podloop
