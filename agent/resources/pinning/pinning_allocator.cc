#include "agent/resources/pinning/pinning_allocator.h"

#include <ranges>

#include "agent/resources/pinning/id_sets.h"
#include "api/reason.h"
#include "base/log.h"

namespace podloop::pinning {
namespace {

// A pod that has just ended may not have given its share back yet.
constexpr Duration kPatienceWithHolders = 30s;
// A pod that still waits tries more often than this.
constexpr Duration kWaitLapses = 1min;

}  // namespace

PinningAllocator::PinningAllocator(Loop& loop, Stock stock, ShareLedger& ledger, NumaDevices* devices)
    : loop_(loop),
      stock_(std::move(stock)),
      ledger_(ledger),
      devices_(devices),
      shared_cpus_(SharedCpus(stock_, ledger.record().pods)) {
  for (const std::string& warning : stock_.warnings) log::Warn("{}", warning);
  const IdSet online = stock_.topology.AllCpus();
  for (const auto& [uid, shares] : ledger.record().pods) {
    if (const IdSet cpus = Common(CpusOf(shares), stock_.reserved_cpus); !cpus.empty()) {
      log::Warn("CPUs {} are now reserved, but pod {} keeps them until it gets a new sandbox", FormatIdList(cpus),
                uid.value);
    }
    if (const IdSet cpus = Without(CpusOf(shares), online); !cpus.empty()) {
      log::Warn("CPUs {} are offline, so pod {} gets others", FormatIdList(cpus), uid.value);
    }
  }
}

bool PinningAllocator::PlacesDevicesOf(const Pod& pod) const {
  return stock_.aligns() && devices_ != nullptr && devices_->MayPlace(pod);
}

bool PinningAllocator::WantsCpus(const Pod& pod) const {
  return std::ranges::any_of(pod.spec.containers,
                             [&](const Container& container) { return CpusWantedBy(stock_, pod, container) > 0; });
}

bool PinningAllocator::WantsMemory(const Pod& pod) const {
  return std::ranges::any_of(
      pod.spec.containers, [&](const Container& container) { return !MemoryWantedBy(stock_, pod, container).empty(); });
}

bool PinningAllocator::IsNeededBy(const Pod& pod) const {
  return stock_.pins_cpus || Holds(pod.uid) || PlacesDevicesOf(pod) || WantsMemory(pod);
}

std::vector<PodUid> PinningAllocator::Holders() const {
  const auto holders = std::views::keys(ledger_.record().pods);
  return {holders.begin(), holders.end()};
}

Task<Status> PinningAllocator::Reserve(PodPtr pod, Occasion occasion) {
  const bool places_devices = PlacesDevicesOf(*pod);
  if (!places_devices && !Holds(pod->uid) && !WantsCpus(*pod) && !WantsMemory(*pod)) co_return {};
  std::optional<std::vector<UnitPool>> pools = places_devices ? devices_->PoolsFor(*pod) : std::vector<UnitPool>();
  // A plugin that is away keeps no container of a live sandbox from restarting.
  if (!pools && occasion == Occasion::kNewSandbox) {
    AllowedDevices any;
    const Status explained = co_await devices_->ReserveAmong(pod, occasion, std::move(any));
    if (!explained) co_return explained;
    pools = devices_->PoolsFor(*pod);
  }

  Result<PodPlan> plan =
      PlanPod(stock_, ledger_.record().pods, *pod, occasion, std::move(pools).value_or(std::vector<UnitPool>()));
  Count(*pod, plan);
  if (!plan) {
    // Two pods that each kept what no longer fits them could wait for each other for ever.
    if (occasion == Occasion::kNewSandbox) Assign(pod->uid, {});
    co_return NoteFailure(*pod, plan.error());
  }
  waits_.erase(pod->uid);
  Assign(pod->uid, std::move(plan->shares));
  Status status;
  if (places_devices) status = co_await devices_->ReserveAmong(pod, occasion, std::move(plan->devices));
  if (status && Holds(pod->uid)) status = co_await ledger_.Flush();
  if (status) co_return status;
  co_return WithReason(status.error(), Reason::kFailedCreatePodSandBox);
}

void PinningAllocator::Count(const Pod& pod, const Result<PodPlan>& plan) {
  const bool misaligned = !plan && plan.error().reason == Reason::kTopologyAffinityError;
  const auto count = [](Tally& tally, bool failed) {
    ++tally.requests;
    if (failed) ++tally.errors;
  };
  count(topology_tally_, misaligned);
  if (WantsCpus(pod) && !misaligned) count(cpu_tally_, !plan);
  if (WantsMemory(pod) && !misaligned) count(memory_tally_, !plan);
}

Error PinningAllocator::NoteFailure(const Pod& pod, Error error) {
  const TimePoint now = loop_.Now();
  std::erase_if(waits_, [&](const auto& entry) { return now - entry.second.last_try > kWaitLapses; });
  Wait& wait = waits_.try_emplace(pod.uid, Wait{now, now}).first->second;
  wait.last_try = now;
  // The reasons of a refusal fail a cluster's pod, and only describe a static pod's wait.
  const bool refused = pod.IsStatic() ? error.reason != Reason::kUnexpectedAdmissionError
                                      : error.code == Code::kInvalid || now - wait.since >= kPatienceWithHolders;
  if (!refused) error.reason = Reason::kFailedCreatePodSandBox;
  return error;
}

void PinningAllocator::Assign(const PodUid& uid, Shares shares) {
  if (shares == ledger_.Of(uid)) return;
  ledger_.Set(uid, std::move(shares));
  shared_cpus_ = SharedCpus(stock_, ledger_.record().pods);
  new_targets_.Send();
}

// It need not wait for the disk: the write that gives a CPU to the next pod holds this change too.
Task<Status> PinningAllocator::Release(PodUid uid) {
  waits_.erase(uid);
  Assign(uid, {});
  for (const auto& [waiter, wait] : waits_) Changed(waiter);
  co_return {};
}

Cpuset PinningAllocator::CpusetOf(const PodUid& uid, std::string_view container) const {
  const Share* share = FindShare(ledger_.Of(uid), container);
  Cpuset cpuset;
  if (stock_.pins_cpus)
    cpuset.cpus = FormatIdList(share != nullptr && !share->cpus.empty() ? share->cpus : shared_cpus_);
  if (share != nullptr) cpuset.memory_nodes = FormatIdList(share->memory_nodes);
  return cpuset;
}

void PinningAllocator::Edit(const Pod& pod, const Container& container, cri::ContainerEdits& edits) const {
  Cpuset cpuset = CpusetOf(pod.uid, container.name);
  edits.cpus = std::move(cpuset.cpus);
  edits.memory_nodes = std::move(cpuset.memory_nodes);
}

Cpuset PinningAllocator::TargetOf(const PodUid& uid, std::string_view container) const {
  Cpuset target = CpusetOf(uid, container);
  const ShareRecord& record = ledger_.record();
  if (record.cpus_confined && !stock_.pins_cpus) target.cpus = FormatIdList(stock_.topology.AllCpus());
  if (record.memory_confined && !stock_.pins_memory) {
    target.memory_nodes = FormatIdList(stock_.topology.NodesWithMemory());
  }
  return target;
}

void PinningAllocator::Describe(const Pod& pod, const Container& container, Holdings& holdings) const {
  const Share* share = FindShare(ledger_.Of(pod.uid), container.name);
  if (share == nullptr) return;
  holdings.cpus.assign(share->cpus.begin(), share->cpus.end());
  for (const auto& [kind, bytes] : share->memory) {
    holdings.memory.push_back({kind, bytes, {share->memory_nodes.begin(), share->memory_nodes.end()}});
  }
}

void PinningAllocator::DescribeAllocatable(Holdings& holdings) const {
  holdings.cpus.assign(stock_.cpus.begin(), stock_.cpus.end());
  for (const auto& [node, kinds] : stock_.memory) {
    for (const auto& [kind, bytes] : kinds) {
      if (bytes > 0) holdings.memory.push_back({kind, bytes, {node}});
    }
  }
}

void PinningAllocator::WriteMetrics(MetricsWriter& out) const {
  if (stock_.pins_cpus) {
    size_t exclusive = 0;
    for (const auto& [uid, shares] : ledger_.record().pods) exclusive += CpusOf(shares).size();
    out.Counter("kubelet_cpu_manager_pinning_requests_total", "Tries at giving a pod CPUs of its own.")
        .Add(cpu_tally_.requests);
    out.Counter("kubelet_cpu_manager_pinning_errors_total", "Those that failed.").Add(cpu_tally_.errors);
    out.Gauge("kubelet_cpu_manager_exclusive_cpu_allocation_count", "CPUs that pods have to themselves.")
        .Add(exclusive);
    out.Gauge("kubelet_cpu_manager_shared_pool_size_millicores", "CPUs that the other containers share.")
        .Add(shared_cpus_.size() * 1000);
  }
  if (stock_.pins_memory) {
    out.Counter("kubelet_memory_manager_pinning_requests_total", "Tries at pinning a pod's memory.")
        .Add(memory_tally_.requests);
    out.Counter("kubelet_memory_manager_pinning_errors_total", "Those that failed.").Add(memory_tally_.errors);
  }
  if (stock_.aligns()) {
    out.Counter("kubelet_topology_manager_admission_requests_total", "Tries at aligning a pod.")
        .Add(topology_tally_.requests);
    out.Counter("kubelet_topology_manager_admission_errors_total", "Those that failed.").Add(topology_tally_.errors);
  }
}

}  // namespace podloop::pinning
