#pragma once

#include "agent/apps/interfaces/app_report.h"
#include "agent/apps/interfaces/claim_store.h"
#include "base/broadcast.h"

namespace podloop {

// The apps of this machine, for the parts that report on them or act on them. An unknown name is kNotFound, and what
// succeeds is on disk.
class AppDirectory {
 public:
  virtual ~AppDirectory() = default;

  // Why the apps' folder cannot be read; empty if it can.
  virtual const std::string& problem() const = 0;
  virtual std::vector<std::string> Names() const = 0;
  virtual std::optional<AppReport> Report(const std::string& name) const = 0;
  // Called with an app's name whenever its report may have changed.
  [[nodiscard]] virtual Subscription OnChange(std::function<void(const std::string&)> listener) = 0;
  // It holds Secrets and env values.
  virtual Task<Result<AppPtr>> LoadRevision(std::string name, int number) = 0;

  // For `apply`, once the folder has been read again: gives the number of the revision that stands for the folder. If
  // the last one that did has failed or was rolled back, that is a new one. Fails if the folder has an error.
  virtual Task<Result<int>> Release(std::string name) = 0;
  // Calls off a release that is under way, or else releases the last Ready revision before the one that runs again.
  // It holds until the folder changes. Gives the number of the revision that is to run.
  virtual Task<Result<int>> Rollback(std::string name) = 0;
  // A stopped app runs no replicas, starts no Job and takes no release. Jobs that run are left to finish.
  virtual Task<Status> SetStopped(std::string name, bool stopped) = 0;

  virtual Task<Result<std::vector<ClaimReport>>> Claims() = 0;
  // The pods that mount a claim, and the apps that would.
  virtual std::vector<std::string> UsersOfClaim(const std::string& ns, const std::string& name) const = 0;
  // Fails while it has users.
  virtual Task<Status> RemoveClaim(std::string ns, std::string name) = 0;
};

}  // namespace podloop
