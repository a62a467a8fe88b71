#pragma once

#include "agent/apps/claims/claim_disk.h"
#include "runtime/host/pod_jobs.h"

namespace podloop {

// Claims as folders on this machine. It holds nothing in memory but what is under way. A claim whose records are lost
// is still there, and its owner is empty.
class ClaimFolders final : public ClaimStore {
 public:
  ClaimFolders(Loop& loop, const PathSettings& paths);

  Task<Result<std::string>> OwnerOf(std::string ns, std::string name) override;
  Task<Status> Provide(std::string app, ClaimSpec claim) override;
  Task<Result<BoundVolume>> Bind(PodPtr pod, ClaimVolume claim) override;
  Task<Result<std::vector<ClaimReport>>> List() override;
  Task<Status> Remove(std::string ns, std::string name) override;

 private:
  // Off the loop, with a deadline, and after all earlier work of the same `queue`.
  template <class Work, class T = std::invoke_result_t<Work>>
  Task<T> Run(std::string queue, Duration limit, Work work);
  template <class Work, class T = std::invoke_result_t<Work, const ClaimOnDisk&>>
  Task<T> RunOn(std::string ns, std::string name, Work work);
  Task<> Report(ClaimSpec claim, TimePoint deadline, std::optional<ClaimReport>& report);
  Task<> Sweep();

  Loop& loop_;
  ClaimPlaces places_;
  PodJobs jobs_;
  Semaphore measuring_;
  TaskGroup sweeps_;
};

}  // namespace podloop
