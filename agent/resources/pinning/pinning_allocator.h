#pragma once

#include "agent/resources/pinning/pod_plan.h"
#include "agent/resources/pinning/share_ledger.h"
#include "base/metrics.h"

namespace podloop::pinning {

// Lists such as 0-1,6. An empty one says nothing.
struct Cpuset {
  std::string cpus;
  std::string memory_nodes;
  bool operator==(const Cpuset&) const = default;
};

// The CPU, memory and topology managers. It goes before the device plugins' allocator, whose choice it guides.
class PinningAllocator final : public Allocator {
 public:
  // `devices` may be null.
  PinningAllocator(Loop& loop, Stock stock, ShareLedger& ledger, NumaDevices* devices);

  bool IsNeededBy(const Pod& pod) const override;
  bool Holds(const PodUid& uid) const override { return !ledger_.Of(uid).empty(); }
  std::vector<PodUid> Holders() const override;
  Task<Status> Reserve(PodPtr pod, Occasion occasion) override;
  void Edit(const Pod& pod, const Container& container, cri::ContainerEdits& edits) const override;
  Task<Status> Release(PodUid uid) override;
  void Describe(const Pod& pod, const Container& container, Holdings& holdings) const override;
  void DescribeAllocatable(Holdings& holdings) const override;
  std::string Activity(const PodUid& /*uid*/) const override { return ""; }

  // What a running container should have.
  Cpuset TargetOf(const PodUid& uid, std::string_view container) const;
  bool HasTargets() const { return ledger_.record().cpus_confined || ledger_.record().memory_confined; }
  [[nodiscard]] Subscription OnNewTargets(std::function<void()> listener) {
    return new_targets_.Subscribe(std::move(listener));
  }
  // Every running container has its target, so nothing is left of a policy that has been turned off.
  void NoteTargetsMet() { ledger_.NoteConfinement(stock_.pins_cpus, stock_.pins_memory); }

  void WriteMetrics(MetricsWriter& out) const;

 private:
  struct Wait {
    TimePoint since;
    TimePoint last_try;
  };
  struct Tally {
    uint64_t requests = 0;
    uint64_t errors = 0;
  };

  bool PlacesDevicesOf(const Pod& pod) const;
  bool WantsCpus(const Pod& pod) const;
  bool WantsMemory(const Pod& pod) const;
  Cpuset CpusetOf(const PodUid& uid, std::string_view container) const;
  void Count(const Pod& pod, const Result<PodPlan>& plan);
  Error NoteFailure(const Pod& pod, Error error);
  void Assign(const PodUid& uid, Shares shares);

  Loop& loop_;
  Stock stock_;
  ShareLedger& ledger_;
  NumaDevices* devices_;
  IdSet shared_cpus_;
  std::map<PodUid, Wait> waits_;
  Broadcast<> new_targets_;
  Tally cpu_tally_;
  Tally memory_tally_;
  Tally topology_tally_;
};

}  // namespace podloop::pinning
