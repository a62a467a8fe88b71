#pragma once

#include "agent/cluster/client/api_server.h"
#include "agent/plugins/dra/claim_rules.h"
#include "agent/plugins/dra/preparer.h"
#include "agent/resources/allocator.h"

namespace podloop::dra {

// Gives a cluster's pods the devices of their ResourceClaims.
class ClaimAllocator final : public Allocator {
 public:
  ClaimAllocator(ApiServer& api, Drivers& drivers, Preparer& preparer);

  bool IsNeededBy(const Pod& pod) const override { return pod.claims && !pod.IsStatic(); }
  bool Holds(const PodUid& uid) const override { return preparer_.IsUser(uid); }
  std::vector<PodUid> Holders() const override;
  Task<Status> Reserve(PodPtr pod, Occasion occasion) override;
  void Edit(const Pod& pod, const Container& container, cri::ContainerEdits& edits) const override;
  Task<Status> Release(PodUid uid) override;
  void Describe(const Pod& pod, const Container& container, Holdings& holdings) const override;
  std::string Activity(const PodUid& uid) const override { return preparer_.Activity(uid); }

  void WriteMetrics(MetricsWriter& out) const;

 private:
  Task<Status> JoinAndPrepare(PodPtr pod, Occasion occasion);
  bool LacksAllocation(const ClaimName& name, const PodUid& pod) const;
  Task<> LearnAllocation(NeededClaim claim, PodUid pod);
  bool WasPrepared(const std::vector<NeededClaim>& needed, const PodUid& pod) const;
  ResourceStatus HealthOf(const Share& share, const Claim& claim) const;
  Status Conclude(Verb verb, TimePoint began, const Status& outcome);
  void WakeUsersOf(const std::string& driver);
  void WakeHeldBack();

  ApiServer& api_;
  const Drivers& drivers_;
  Preparer& preparer_;
  // Pods that could not join their claims. They hold nothing, so no Release tells when they go.
  std::map<PodUid, std::weak_ptr<const Pod>> held_back_;
  std::map<std::pair<Verb, bool>, Histogram> times_;  // By whether it failed.
  std::set<ClaimName> learning_;
  std::vector<Subscription> links_;
  TaskGroup tasks_;
};

}  // namespace podloop::dra
