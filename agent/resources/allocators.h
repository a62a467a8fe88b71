#pragma once

#include <set>

#include "agent/resources/allocator.h"
#include "base/loop/async.h"

namespace podloop {

// A node's allocators, asked as one. Each hears only of the pods that need it or that hold something of it.
class Allocators {
 public:
  // `on_change` is called from the loop. The allocators must outlive this.
  Allocators(Loop& loop, std::vector<Allocator*> all, std::function<void(const PodUid&)> on_change);

  bool AreNeededBy(const Pod& pod) const;
  bool Hold(const PodUid& uid) const;
  std::set<PodUid> Holders() const;

  // Waits for a release of the same pod that is under way.
  Task<Status> Reserve(PodPtr pod, Occasion occasion);
  Task<Status> BeforeCreate(PodPtr pod, std::string container);
  cri::ContainerEdits EditsFor(const Pod& pod, const Container& container) const;
  void EditSandbox(const Pod& pod, cri::SandboxConfig& config) const;
  // One that fails or hangs keeps no other from releasing.
  Task<Status> Release(PodUid uid);

  Holdings HoldingsOf(const Pod& pod, const Container& container) const;
  Holdings Allocatable() const;
  std::string Activity(const PodUid& uid) const;

 private:
  Task<> AwaitRelease(PodUid uid);

  Loop& loop_;
  std::vector<Allocator*> all_;
  std::set<PodUid> releasing_;
  Condition released_;
  std::set<PodUid> changed_;
  Timer announce_;
  std::vector<Subscription> links_;
};

}  // namespace podloop
