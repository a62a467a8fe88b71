#pragma once

#include "api/apps/app.h"

namespace podloop {

struct ClaimReport {
  ClaimSpec claim;
  std::string app;  // The last to have declared it.
  std::string path;
  WallTime created_at;
  std::optional<int64_t> used_bytes;  // Nothing if it could not be measured in time.
  std::string problem;
};

// The folders of PersistentVolumeClaims. Only Remove ever deletes one.
class ClaimStore {
 public:
  virtual ~ClaimStore() = default;

  // The app that last declared the claim; kNotFound if there is no such claim.
  virtual Task<Result<std::string>> OwnerOf(std::string ns, std::string name) = 0;
  // Makes the claim unless it is there, and notes its owner. On success both outlast a power cut.
  virtual Task<Status> Provide(std::string app, ClaimSpec claim) = 0;
  // Of a claim that has been provided, for a pod to mount and to write to. It never makes one.
  virtual Task<Result<BoundVolume>> Bind(PodPtr pod, ClaimVolume claim) = 0;
  virtual Task<Result<std::vector<ClaimReport>>> List() = 0;
  // With its data. The caller has made sure that nothing uses it.
  virtual Task<Status> Remove(std::string ns, std::string name) = 0;
};

}  // namespace podloop
