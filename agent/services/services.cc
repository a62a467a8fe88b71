#include "agent/services/services.h"

#include <algorithm>

#include "base/log.h"
#include "runtime/spec/hosts_file.h"

namespace podloop {
namespace {

using services::Backend;
using services::Delivery;
using services::Forward;
using services::Ipv4;
using services::Ipv4Range;
using services::PlacedService;
using services::PodEntry;
using services::PodKey;

// Each change of names rewrites a file for every pod, so changes that come together share one.
constexpr Duration kGatherTime = 50ms;
// From the first status after a start: for the rest to follow, and for a pod that is still in the rules.
constexpr Duration kStatusesTime = 2s;
constexpr Duration kInheritanceTime = 30s;
constexpr Duration kFlushLimit = 5s;
constexpr Duration kWithdrawLimit = 3s;

Ipv4Range RangeOf(const Settings& settings) {
  return Ipv4Range::Parse(settings.sources.service_cidr).value_or(*Ipv4Range::Parse("10.96.0.0/16"));
}

std::set<PodKey> ServingPods(const services::TableState& table) {
  std::set<PodKey> pods;
  for (const Delivery& delivery : table.deliveries) {
    if (delivery.front.port != 0) pods.insert(delivery.backend.pod);
  }
  return pods;
}

std::set<Backend> BackendsOf(const std::vector<Forward>& forwards) {
  std::set<Backend> backends;
  for (const Forward& forward : forwards) backends.insert(forward.backends.begin(), forward.backends.end());
  return backends;
}

}  // namespace

Services::Services(ServiceParts parts)
    : parts_(std::move(parts)),
      placement_(parts_.checkpoints, RangeOf(parts_.settings), parts_.network, parts_.statuses, parts_.recorder),
      rules_(parts_.loop, parts_.network, parts_.run, [this] { NoteRules(); }),
      hairpin_(parts_.network),
      names_(std::string(DomainOfServices(parts_.settings.pod_defaults.cluster_domain)), parts_.set_names),
      heard_all_(parts_.settings.sources.apps_dir.empty()),
      inherited_(rules_.table().deliveries),
      has_inherited_names_(rules_.table().exists),
      refresh_(parts_.loop, [this] { Refresh(); }),
      refresh_names_(parts_.loop, [this] { RefreshNames(); }),
      wake_(parts_.loop, [this] { Refresh(); }),
      heard_(parts_.loop),
      subscription_(parts_.statuses.OnChange([this](const PodUid& uid) { NoteStatus(uid); })) {
  if (!parts_.settings.sources.local_pod_names) {
    std::erase_if(inherited_, [](const Delivery& delivery) { return delivery.front.port == 0; });
  }
  from_rules_.Note(ServingPods(rules_.table()), parts_.loop.Now());
  for (const auto& [uid, entry] : parts_.statuses.entries()) NoteStatus(uid);
  if (!IsIdle()) refresh_.Start(0s);
}

Status Services::Check(const std::string& app, std::span<const ServicePtr> services,
                       std::span<const ServicePtr> before) const {
  if (Status fits = placement_.Check(app, services, before); !fits) return fits;
  if (std::ranges::all_of(services, &Service::headless)) return {};
  if (parts_.network.HasNft()) return rules_.outcome();
  return Error{"Services need the program nft: install it, as in `apt install nftables`", Code::kUnavailable};
}

void Services::Set(const std::string& app, std::vector<WantedService> services) {
  if (placement_.Set(app, std::move(services))) refresh_.Start(0s);
}

void Services::HeardAll() {
  if (std::exchange(heard_all_, true)) return;
  heard_.Notify();
  if (!IsIdle()) Refresh();
}

void Services::NodeChanged() {
  if (IsIdle()) return;
  placement_.Place();
  refresh_.Start(0s);
}

Task<Status> Services::Flush() {
  if (IsIdle()) co_return Status();
  const TimePoint deadline = parts_.loop.Now() + kFlushLimit;
  Refresh();
  RefreshNames();
  Status stored = co_await placement_.Flush();
  if (!stored) co_return Reworded(stored.error(), "cannot store the Services' addresses: " + stored.error().message);
  Status set = co_await SettleRules(deadline);
  // Local names do without the rules.
  const auto needs_rules = [](const PlacedService& service) { return service.address.has_value(); };
  co_return std::ranges::any_of(placement_.services(), needs_rules) ? set : Status();
}

Task<Status> Services::SettleRules(TimePoint deadline) {
  while (!heard_all_) {
    const bool in_time = co_await heard_.WaitUntil(deadline);
    if (!in_time) co_return Error{"the forwarding rules wait for every app to be read", Code::kTimeout};
  }
  co_return co_await rules_.Settle(deadline);
}

Task<> Services::Withdraw(PodUid uid) {
  const PodKey pod = services::KeyOf(uid);
  const bool was_inherited =
      std::erase_if(inherited_, [&](const Delivery& delivery) { return delivery.backend.pod == pod; }) > 0;
  if (was_inherited || refresh_.due()) Refresh();
  if (from_names_.IsServing(pod)) RefreshNames();
  // A run of nft that is under way may be putting it in.
  if (from_rules_.IsServing(pod) || rules_.IsBusy()) {
    const Status settled = co_await SettleRules(parts_.loop.Now() + kWithdrawLimit);
    if (!settled) log::Debug("a pod is stopped while it may be in the rules: {}", settled.error().message);
  }
  const TimePoint quiet = std::max(from_rules_.QuietAt(pod), from_names_.QuietAt(pod));
  if (quiet > parts_.loop.Now()) co_await Sleep(parts_.loop, quiet - parts_.loop.Now());
}

bool Services::IsIdle() const {
  return placement_.empty() && !rules_.table().exists && rules_.wanted().forwards.empty() && names_.table().empty() &&
         !has_inherited_names_;
}

bool Services::HasHeardOfPods() const {
  return heard_all_ && first_status_at_ && parts_.loop.Now() >= *first_status_at_ + kStatusesTime;
}

void Services::NoteStatus(const PodUid& uid) {
  if (!first_status_at_) first_status_at_ = parts_.loop.Now();
  const PodEntry* entry = parts_.statuses.Find(uid);
  if (entry != nullptr && parts_.settings.sources.local_pod_names) placement_.AddLocalName(*entry);
  if (IsIdle()) return;
  std::erase_if(inherited_,
                [pod = services::KeyOf(uid)](const Delivery& delivery) { return delivery.backend.pod == pod; });
  refresh_.StartNoLaterThan(parts_.loop.Now());
  if (entry == nullptr || entry->finished) return names_.Forget(uid);
  // A container may be about to start, and what it looks up first must be there: also the pod's own new address.
  const bool is_starting = entry->status.phase == Phase::kPending && !entry->status.pod_ips.empty();
  if (is_starting || names_.IsWaiting(*entry)) names_.PublishTo(*entry, CurrentNames());
}

void Services::Refresh() {
  refresh_.Stop();
  const TimePoint now = parts_.loop.Now();
  if (const auto next = placement_.DropIdleLocalNames(now)) wake_.StartNoLaterThan(*next);
  if (first_status_at_) {
    if (now < *first_status_at_ + kStatusesTime) wake_.StartNoLaterThan(*first_status_at_ + kStatusesTime);
    if (now >= *first_status_at_ + kInheritanceTime) inherited_ = {};
    if (!inherited_.empty()) wake_.StartNoLaterThan(*first_status_at_ + kInheritanceTime);
  }
  if (heard_all_) RefreshRules();
  refresh_names_.StartNoLaterThan(now + kGatherTime);
}

void Services::RefreshRules() {
  services::Forwarding forwarding{
      PlanForwards(placement_.services(), placement_.locals(), parts_.statuses.entries(), inherited_)};
  if (forwarding.forwards.empty()) {
    inherited_ = {};
  } else if (forwarding.forwards == rules_.wanted().forwards) {
    return;
  }
  const std::set<Backend> backends = BackendsOf(forwarding.forwards);
  const bool has_new = !std::ranges::includes(BackendsOf(rules_.wanted().forwards), backends);
  const auto is_own = [this](Ipv4 address) { return parts_.network.IsOwn(address); };
  const std::vector<services::MachineRoute> routes =
      PodRoutes(backends, parts_.network.Routes(), parts_.statuses.entries(), is_own);
  for (const services::MachineRoute& route : routes) forwarding.pod_networks.push_back(route.range);
  rules_.Want(std::move(forwarding));
  if (!has_new) return;
  for (const services::MachineRoute& route : routes) hairpin_.Allow(route.interface);
}

void Services::NoteRules() {
  from_rules_.Note(ServingPods(rules_.table()), parts_.loop.Now());
  const std::string problem = rules_.outcome() ? "" : rules_.outcome().error().message;
  if (std::exchange(told_problem_, problem) == problem) return;
  refresh_names_.StartNoLaterThan(parts_.loop.Now());
  parts_.recorder.Send(nullptr, problem.empty()
                                    ? Event{Event::Kind::kNormal, "Forwarding", "The forwarding rules are set"}
                                    : Event{Event::Kind::kWarning, "FailedForwarding", problem});
}

services::NameTable Services::CurrentNames() const {
  services::NameTable table = PlanNames(placement_.services(), placement_.locals(), parts_.statuses.entries());
  if (table.locals.empty()) return table;
  table.forwarded = rules_.outcome() || (rules_.table().exists && parts_.network.HasNft());
  table.forwarded_for_host = parts_.network.HasRouteTo({placement_.range().first.bits + 1});
  return table;
}

void Services::RefreshNames() {
  refresh_names_.Stop();
  services::NameTable table = CurrentNames();
  std::set<PodKey> listed;
  for (const services::NameRecord& record : table.services) {
    if (record.pod != 0) listed.insert(record.pod);
  }
  from_names_.Note(std::move(listed), parts_.loop.Now());
  names_.Publish(std::move(table), parts_.statuses.entries(), HasHeardOfPods());
  if (HasHeardOfPods()) has_inherited_names_ = false;
}

std::vector<ServiceReport> Services::Report(const std::string& app) const {
  std::vector<ServiceReport> reports;
  for (const PlacedService& service : placement_.services()) {
    if (service.app != app) continue;
    const Service& spec = service.spec();
    ServiceReport report{app, spec.ns, spec.name, spec.type, service.address ? service.address->Text() : ""};
    report.problem = service.problem.empty() && service.address ? told_problem_ : service.problem;
    for (size_t i = 0; const Forward& forward : ForwardsOf(service, parts_.statuses.entries())) {
      report.ports.push_back({service.ports[i++]});
      for (const Backend& backend : forward.backends) {
        report.ports.back().endpoints.push_back(fmt::format("{}:{}", backend.address.Text(), backend.port));
      }
    }
    reports.push_back(std::move(report));
  }
  return reports;
}

void Services::WriteMetrics(MetricsWriter& writer) const {
  if (IsIdle()) return;
  writer.Gauge("podloop_service_endpoints", "Pods that a Service sends traffic to.");
  std::set<std::string> written;
  for (const PlacedService& service : placement_.services()) {
    if (!written.insert(service.spec().FullName()).second) continue;
    std::set<PodKey> pods;
    for (const Backend& backend : BackendsOf(ForwardsOf(service, parts_.statuses.entries()))) pods.insert(backend.pod);
    writer.Add(pods.size(), {{"namespace", service.spec().ns}, {"service", service.spec().name}});
  }
  rules_.WriteMetrics(writer);
}

}  // namespace podloop
