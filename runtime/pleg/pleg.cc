#include "runtime/pleg/pleg.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kWatchedRelistPeriod = 30s;
constexpr Duration kUnwatchedRelistPeriod = 1s;
constexpr Duration kLongestRelistGap = 3min;
constexpr Duration kLongestDecline = 5s;
// First looks come in crowds, where the memory that each open call holds would make the agent's peak.
constexpr size_t kFirstLooksAtOnce = 16;
constexpr Duration kPatienceWithFirstLooks = 500ms;

// Sums up a pod's ids and states in any order, so that the relist compares without building anything.
uint64_t StateDigest(std::string_view id, int state) {
  return (std::hash<std::string_view>()(id) | 1) * (2 * state + 1);
}

uint64_t DigestOf(const ObservedPod& pod) {
  uint64_t digest = 0;
  for (const ObservedSandbox& sandbox : pod.sandboxes) digest += StateDigest(sandbox.id.value, sandbox.ready ? 1 : 0);
  for (const Instance& instance : pod.instances)
    digest += StateDigest(instance.id.value, static_cast<int>(instance.state));
  return digest;
}

}  // namespace

Pleg::Pleg(Loop& loop, Runtime& runtime, ProcessWatcher& processes, std::function<void(PlegEvent)> on_event,
           std::function<void()> on_relist)
    : loop_(loop),
      runtime_(runtime),
      on_event_(std::move(on_event)),
      on_relist_(std::move(on_relist)),
      tools_{loop, runtime, processes, [this](PlegEvent event) { Send(std::move(event)); },
             [this] {
               relist_need_changed_.Notify();
               found_unwatched_.Notify();
             }},
      first_looks_(loop, kFirstLooksAtOnce, kPatienceWithFirstLooks),
      began_(loop.Now()),
      relist_need_changed_(loop),
      found_unwatched_(loop) {
  tasks_.Spawn(RelistForever());
  tasks_.Spawn(ReadRuntimeEvents());
}

Task<Status> Pleg::Observe(Runtime& runtime, PodUid uid) {
  Turnstile::Pass pass;
  if (!pods_.contains(uid)) pass = co_await first_looks_.Enter();
  PodObserver& pod = pods_.try_emplace(uid, tools_, uid).first->second;
  co_return co_await pod.Observe(runtime);
}

const PodObserver* Pleg::Find(const PodUid& uid) const {
  const auto pod = pods_.find(uid);
  return pod == pods_.end() ? nullptr : &pod->second;
}

bool Pleg::IsStale(const PodUid& uid) const {
  const PodObserver* pod = Find(uid);
  return pod == nullptr || pod->is_stale();
}

std::vector<std::string> Pleg::Gone(const PodUid& uid) const {
  const PodObserver* pod = Find(uid);
  return pod != nullptr ? pod->exits().Gone() : std::vector<std::string>();
}

void Pleg::Forget(const PodUid& uid) {
  pods_.erase(uid);
  listed_.erase(uid);
}

void Pleg::Send(PlegEvent event) {
  if (event.kind == PlegEvent::Kind::kChanged) pods_.at(event.pod).MarkStale();
  on_event_(std::move(event));
}

void Pleg::RelistSoon() {
  relist_asked_ = true;
  relist_need_changed_.Notify();
}

Task<> Pleg::RelistForever() {
  while (true) {
    relist_asked_ = false;
    const Status listed = co_await Relist();
    if (!listed) log::Debug("cannot list the runtime's pods: {}", listed.error().message);
    const TimePoint ended = loop_.Now();
    while (!relist_asked_) {
      const Duration period = listed && AllWatched() ? kWatchedRelistPeriod : kUnwatchedRelistPeriod;
      if (!co_await relist_need_changed_.WaitUntil(ended + period)) break;
    }
  }
}

bool Pleg::AllWatched() const {
  return std::ranges::all_of(pods_, [](const auto& pod) {
    const auto unknown = [](const Instance& instance) { return instance.state == InstanceState::kUnknown; };
    return pod.second.exits().AllLiveWithPidfds() && std::ranges::none_of(pod.second.known().instances, unknown);
  });
}

Task<Status> Pleg::Relist() {
  const TimePoint began = loop_.Now();
  const auto sandboxes = co_await runtime_.ListSandboxes({});
  if (!sandboxes) co_return sandboxes.error();
  const auto containers = co_await runtime_.ListContainers({});
  if (!containers) co_return containers.error();

  std::map<PodUid, uint64_t> digests;
  listed_.clear();
  for (const cri::SandboxEntry& entry : *sandboxes) {
    digests[entry.metadata.uid] += StateDigest(entry.id.value, entry.ready ? 1 : 0);
    ListedPod& pod = listed_[entry.metadata.uid];
    pod = {entry.metadata.name, entry.metadata.ns, entry.source, pod.live || entry.ready};
  }
  for (const cri::ContainerEntry& entry : *containers) {
    digests[entry.pod] += StateDigest(entry.id.value, static_cast<int>(entry.state));
  }
  for (const auto& [uid, pod] : pods_) {
    if (digests[uid] != DigestOf(pod.known())) Send({PlegEvent::Kind::kChanged, uid});
  }

  relist_durations_.Observe(loop_.Now() - began);
  if (last_relist_) relist_intervals_.Observe(began - *last_relist_);
  last_relist_ = began;
  last_seen_ = loop_.WallNow();
  on_relist_();
  co_return {};
}

bool Pleg::AnyLacksPidfd() const {
  return std::ranges::any_of(pods_, [](const auto& pod) { return pod.second.exits().AnyLivesWithoutPidfd(); });
}

Task<> Pleg::ReadRuntimeEvents() {
  while (true) {
    // A listener takes events from the others on containerd 1.7, and one that is frozen holds up containerd 2.
    while (!AnyLacksPidfd()) co_await found_unwatched_.Wait();
    const TimePoint opened = loop_.Now();
    bool heard = false;
    const Status ended = co_await runtime_.WatchEvents([this, &heard](const PodUid& uid, ContainerId container) {
      heard = true;
      if (pods_.contains(uid)) Send({PlegEvent::Kind::kChanged, uid, std::move(container)});
    });
    // So CRI-O answers unless its events are turned on. A stream that has lasted was ended by the runtime's shutdown.
    const bool declined = ended && !heard && loop_.Now() - opened < kLongestDecline;
    const bool offered = !declined && !ended.Is(Code::kUnimplemented);
    // An upgrade of the runtime may bring the stream.
    co_await Sleep(loop_, offered ? Duration(1s) : Duration(10min));
    if (offered) RelistSoon();
  }
}

Status Pleg::Health() const {
  const Duration gap = loop_.Now() - last_relist_.value_or(began_);
  if (gap <= kLongestRelistGap) return {};
  return Error{fmt::format("PLEG is not healthy: the runtime has not listed its pods for {}",
                           FormatDuration(std::chrono::floor<Seconds>(gap)))};
}

void Pleg::WriteMetrics(MetricsWriter& metrics) const {
  constexpr std::array<std::string_view, 4> kStates{"created", "running", "exited", "unknown"};
  std::array<int, kStates.size()> containers{};
  int running_pods = 0;
  for (const auto& [uid, pod] : pods_) {
    running_pods += std::ranges::any_of(pod.known().sandboxes, &ObservedSandbox::ready) ? 1 : 0;
    for (const Instance& instance : pod.known().instances) ++containers.at(static_cast<size_t>(instance.state));
  }
  metrics.Gauge("kubelet_running_pods", "Pods that have a running sandbox.").Add(running_pods);
  metrics.Gauge("kubelet_running_containers", "Containers, by state.");
  for (size_t i = 0; i < kStates.size(); ++i) metrics.Add(containers.at(i), {{"container_state", kStates.at(i)}});
  metrics.Histograms("kubelet_pleg_relist_duration_seconds", "Time taken by a relist.").Add(relist_durations_);
  metrics.Histograms("kubelet_pleg_relist_interval_seconds", "Time between relists.").Add(relist_intervals_);
  metrics.Gauge("kubelet_pleg_last_seen_seconds", "Unix time of the last relist.")
      .Add(last_seen_.time_since_epoch() / 1s);
}

}  // namespace podloop
