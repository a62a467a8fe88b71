// One pod at a time: reading it from the runtime, and learning of its exits from the kernel.

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "runtime/groups/group_marks.h"
#include "runtime/pleg/pleg.h"
#include "runtime/wording.h"

namespace podloop {
namespace {

constexpr int kKilledExitCode = 137;

std::string_view AnnotationOf(const cri::ContainerStatus& status, std::string_view key) {
  const auto found = status.annotations.find(key);
  return found == status.annotations.end() ? std::string_view() : found->second;
}

std::optional<int> LifeIn(const StringMap& labels) {
  const auto label = labels.find(cri::kLifeLabel);
  return label == labels.end() ? std::nullopt : ParseNumber<int>(label->second);
}

Instance InstanceFrom(const cri::ContainerEntry& entry, cri::ContainerStatus status) {
  const std::optional<int> life = LifeIn(status.labels);
  std::string local_image_id = status.image_id != status.image_ref ? std::move(status.image_id) : "";
  Instance instance{.id = entry.id,
                    .sandbox = entry.sandbox,
                    .name = entry.name,
                    .attempt = entry.attempt,
                    .life = life.value_or(kUnlabelled),
                    .state = status.state,
                    .started_at = status.started_at,
                    .finished_at = status.finished_at,
                    .exit_code = status.exit_code,
                    .exit_kind = cri::ExitKindOf(status),
                    .reason = std::move(status.reason),
                    .message = std::move(status.message),
                    .image = std::move(status.image),
                    .image_id = std::move(status.image_ref),
                    .local_image_id = std::move(local_image_id),
                    .user = std::move(status.user)};
  // An agent that sets no life keeps no record of hooks either, and running one again would disturb the container.
  instance.notes.post_start_passed = !life;
  instance.notes.size = DecodeSize(AnnotationOf(status, cri::kSizeAnnotation));
  instance.has_recursive_mounts = std::ranges::any_of(status.mounts, &cri::Mount::recursive_read_only);
  const std::string_view hash = AnnotationOf(status, cri::kHashAnnotation);
  std::from_chars(std::to_address(hash.begin()), std::to_address(hash.end()), instance.hash, 16);
  if (const auto grace = ParseNumber<int32_t>(AnnotationOf(status, cri::kGraceAnnotation)))
    instance.grace = Seconds(*grace);
  instance.stop_rank = ParseNumber<int>(AnnotationOf(status, cri::kStopRankAnnotation)).value_or(0);
  const auto mount = std::ranges::find(status.mounts, AnnotationOf(status, cri::kTerminationPathAnnotation),
                                       &cri::Mount::container_path);
  if (mount != status.mounts.end()) instance.termination_file = mount->host_path;
  return instance;
}

template <class Item, class Key>
const Item* WithId(const std::vector<Item>& items, const Key& id) {
  const auto found = std::ranges::find(items, id, &Item::id);
  return found == items.end() ? nullptr : &*found;
}

// Whether the plan would stop or remove an instance on the strength of its state.
bool InvitesHarm(const std::vector<Instance>& instances, const std::vector<ObservedSandbox>& sandboxes) {
  return std::ranges::any_of(instances, [&](const Instance& instance) {
    const ObservedSandbox* sandbox = WithId(sandboxes, instance.sandbox);
    return instance.state == InstanceState::kCreated || (instance.MayRun() && (sandbox == nullptr || !sandbox->ready));
  });
}

template <class A, class B>
Task<std::pair<A, B>> Both(Loop& loop, Task<A> first, Task<B> second) {
  Outcome<A> a;
  Condition ended(loop);
  TaskGroup group;
  group.Spawn(StoreOutcome(std::move(first), a, ended));
  B b = co_await second;
  if (!a) co_await ended.Wait();
  co_return std::pair(std::move(*a), std::move(b));
}

}  // namespace

Task<Status> Pleg::Observe(Runtime& runtime, PodUid uid) {
  const bool first = !pods_.contains(uid);
  Followed& pod = pods_[uid];
  pod.stale = false;  // First, so that an event which comes meanwhile counts.
  // First looks come in crowds, where the memory that each open call holds makes the agent's peak.
  Task<Lists> listing = first ? ListInTurn(runtime, uid) : ListSideBySide(runtime, uid);
  auto [sandboxes, instances] = co_await listing;
  if (!sandboxes || !instances) {
    pod.stale = true;
    co_return sandboxes ? instances.error() : sandboxes.error();
  }
  if (std::ranges::any_of(*instances, cri::MayHaveLostShim)) {
    const Status killed = co_await KillRemains(uid, *instances);
    if (!killed) {
      pod.stale = true;
      co_return killed;
    }
  }
  std::ranges::sort(*sandboxes, std::greater(), &ObservedSandbox::attempt);
  std::ranges::sort(*instances, std::greater(), &Instance::attempt);
  pod.known = {std::move(*sandboxes), std::move(*instances)};

  std::erase_if(pod.seats, [&](const auto& seat) { return WithId(pod.known.sandboxes, seat.first) == nullptr; });
  std::erase_if(pod.watches, [&](const auto& watch) {
    const ObservedSandbox* sandbox = WithId(pod.known.sandboxes, SandboxId(watch.first));
    const Instance* instance = WithId(pod.known.instances, ContainerId(watch.first));
    return !(sandbox != nullptr && sandbox->ready) &&
           !(instance != nullptr && instance->state == InstanceState::kRunning);
  });
  for (Instance& instance : pod.known.instances) {
    if (pod.late_oom_kills.erase(instance.id) > 0) cri::MarkOomKilled(instance);
  }
  co_return {};
}

// When a shim dies, containerd says at once that its containers have exited. Version 1 kills them a little later, and
// version 2 never does. So an exit of that kind is believed only once it has been made true.
Task<Status> Pleg::KillRemains(PodUid uid, const std::vector<Instance>& instances) {
  for (const Instance& instance : instances) {
    const Instance* known = WithId(Known(uid).instances, instance.id);
    const bool is_news = known == nullptr || known->state != instance.state;
    if (!is_news || !cri::MayHaveLostShim(instance)) continue;
    const Status killed = co_await processes_.KillRemains(instance.id.value);
    if (!killed) co_return Error{"container " + instance.name + " has lost its shim: " + killed.error().message};
  }
  co_return {};
}

Task<Pleg::Lists> Pleg::ListInTurn(Runtime& runtime, PodUid uid) {
  auto sandboxes = co_await ObserveSandboxes(runtime, uid);
  if (!sandboxes) co_return Lists(sandboxes.error(), sandboxes.error());
  auto instances = co_await ObserveInstances(runtime, uid);
  co_return Lists(std::move(sandboxes), std::move(instances));
}

// Both lists go out in one write, and mostly come back in one read.
Task<Pleg::Lists> Pleg::ListSideBySide(Runtime& runtime, PodUid uid) {
  Lists lists = co_await Both(loop_, ObserveSandboxes(runtime, uid), ObserveInstances(runtime, uid));
  auto& [sandboxes, instances] = lists;
  // The instances may have moved on while the sandboxes were awaited.
  if (sandboxes && instances && InvitesHarm(*instances, *sandboxes))
    instances = co_await ObserveInstances(runtime, uid);
  co_return lists;
}

Task<Result<std::vector<ObservedSandbox>>> Pleg::ObserveSandboxes(Runtime& runtime, PodUid uid) {
  const auto entries = co_await runtime.ListSandboxes(uid);
  if (!entries) co_return entries.error();
  std::vector<ObservedSandbox> sandboxes;
  for (const cri::SandboxEntry& entry : *entries) {
    const ObservedSandbox* known = WithId(Known(uid).sandboxes, entry.id);
    if (known != nullptr && known->ready == entry.ready) {
      sandboxes.push_back(*known);
      continue;
    }
    auto status = co_await runtime.SandboxStatus(entry.id, /*verbose=*/entry.ready);
    if (status.Is(Code::kNotFound)) continue;
    if (!status) co_return status.error();
    if (std::optional<Seat> seat = SeatOf(*status)) pods_.at(uid).seats[entry.id] = std::move(*seat);
    // CRI-O pins a pod's namespaces with mounts, so its sandbox has no process that could die.
    const bool has_no_process = status->pid == 0 && !status->info.empty();
    if (status->ready && !has_no_process) Watch({uid, entry.id.value, /*is_sandbox=*/true}, status->pid);
    sandboxes.push_back({entry.id, entry.metadata.attempt, status->ready, status->host_network, std::move(status->ips),
                         LifeIn(status->labels).value_or(kUnlabelled)});
  }
  co_return sandboxes;
}

Task<Result<std::vector<Instance>>> Pleg::ObserveInstances(Runtime& runtime, PodUid uid) {
  const auto entries = co_await runtime.ListContainers(uid);
  if (!entries) co_return entries.error();
  std::vector<Instance> instances;
  for (const cri::ContainerEntry& entry : *entries) {
    const Instance* known = WithId(Known(uid).instances, entry.id);
    if (known != nullptr && known->state == entry.state) {
      instances.push_back(*known);
      continue;
    }
    auto status = co_await runtime.ContainerStatus(entry.id, /*verbose=*/entry.state != InstanceState::kExited);
    if (status.Is(Code::kNotFound)) continue;
    if (!status) co_return status.error();
    if (status->state == InstanceState::kRunning) Watch({uid, entry.id.value, /*is_sandbox=*/false}, status->pid);
    Instance& instance = instances.emplace_back(InstanceFrom(entry, std::move(*status)));
    Followed& pod = pods_.at(uid);
    if (instance.exit_code == kKilledExitCode && instance.exit_kind != ExitKind::kOomKilled) {
      pod.inquiries.Spawn(AwaitOomVerdict(uid, entry.id));
    }
    const auto watch = pod.watches.find(entry.id.value);
    if (instance.exit_kind == ExitKind::kCodeLost && watch != pod.watches.end() && watch->second.exit_code) {
      cri::SetExitCode(instance, *watch->second.exit_code);
    }
  }
  co_return instances;
}

void Pleg::Watch(const Process& process, int pid) {
  Followed& pod = pods_.at(process.pod);
  const auto [watch, added] = pod.watches.try_emplace(process.id);
  if (!added) return;
  ProcessWatch began =
      processes_.Watch(pid, process.id, [this, process](std::optional<int> code) { OnProcessGone(process, code); });
  if (auto* watching = std::get_if<Watching>(&began)) {
    watch->second.pidfd = std::move(watching->handle);
    watch->second.send_signal = std::move(watching->send_signal);
  } else if (std::holds_alternative<ProcessGone>(began)) {
    OnProcessGone(process, std::nullopt);
  } else {
    // It may be a short-lived container that has just ended; otherwise the relist and the events take over.
    pod.inquiries.Spawn(AwaitRuntimeVerdict(process, 500ms));
  }
}

void Pleg::OnProcessGone(const Process& process, std::optional<int> exit_code) {
  Followed& pod = pods_.at(process.pod);
  ExitWatch& watch = pod.watches.at(process.id);
  if (exit_code) watch.exit_code = exit_code;
  if (std::exchange(watch.gone, true)) return;
  process_ended_.Notify();
  pod.inquiries.Spawn(AwaitRuntimeVerdict(process, 10s));
  on_event_({PlegEvent::Kind::kProcessGone, process.pod, process.is_sandbox ? ContainerId() : ContainerId(process.id)});
}

// The runtime learns of an exit some tens of milliseconds after the kernel does.
Task<> Pleg::AwaitRuntimeVerdict(Process process, Duration patience) {
  const TimePoint began = loop_.Now();
  const auto& watches = pods_.at(process.pod).watches;
  while (loop_.Now() - began < patience) {
    co_await Sleep(loop_, std::max<Duration>(5ms, (loop_.Now() - began) / 8));
    if (!watches.contains(process.id)) co_return;
    bool ended = false;
    if (process.is_sandbox) {
      const auto status = co_await runtime_.SandboxStatus(SandboxId(process.id), /*verbose=*/false);
      ended = status ? !status->ready : status.Is(Code::kNotFound);
    } else {
      const auto status = co_await runtime_.ContainerStatus(ContainerId(process.id), /*verbose=*/false);
      ended = status ? status->state != InstanceState::kRunning : status.Is(Code::kNotFound);
    }
    if (ended) co_return Changed(process.pod, process.is_sandbox ? ContainerId() : ContainerId(process.id));
  }
  relist_bell_.Notify();
  verdict_overdue_.Notify();
}

// The runtime hears of an exit and of its cause apart, and the cause can come second.
Task<> Pleg::AwaitOomVerdict(PodUid uid, ContainerId id) {
  for (const Duration delay : {Duration(50ms), Duration(300ms), Duration(2s)}) {
    co_await Sleep(loop_, delay);
    const auto status = co_await runtime_.ContainerStatus(id, /*verbose=*/false);
    if (!status) co_return;
    if (cri::ExitKindOf(*status) != ExitKind::kOomKilled) continue;
    pods_.at(uid).late_oom_kills.insert(id);
    co_return Changed(uid, id);
  }
}

void Pleg::Changed(const PodUid& uid, ContainerId container) {
  pods_.at(uid).stale = true;
  on_event_({PlegEvent::Kind::kChanged, uid, std::move(container)});
}

bool Pleg::IsStale(const PodUid& uid) const {
  const auto pod = pods_.find(uid);
  return pod == pods_.end() || pod->second.stale;
}

std::vector<std::string> Pleg::Gone(const PodUid& uid) const {
  std::vector<std::string> ids;
  const auto pod = pods_.find(uid);
  if (pod == pods_.end()) return ids;
  for (const auto& [id, watch] : pod->second.watches) {
    if (watch.gone) ids.push_back(id);
  }
  return ids;
}

const Seat* Pleg::FindSeat(const PodUid& uid, const SandboxId& sandbox) const {
  const auto pod = pods_.find(uid);
  if (pod == pods_.end()) return nullptr;
  const auto seat = pod->second.seats.find(sandbox);
  return seat == pod->second.seats.end() ? nullptr : &seat->second;
}

const SandboxId* Pleg::GroupedSandboxOf(const PodUid& uid, const ContainerId& id) const {
  const auto pod = pods_.find(uid);
  if (pod == pods_.end() || pod->second.seats.empty()) return nullptr;
  const Instance* instance = WithId(pod->second.known.instances, id);
  return instance != nullptr && pod->second.seats.contains(instance->sandbox) ? &instance->sandbox : nullptr;
}

Task<bool> Pleg::SignalAndAwaitExit(PodUid uid, ContainerId id, int signal) {
  const auto& watches = pods_.at(uid).watches;
  const auto watch = watches.find(id.value);
  if (watch == watches.end() || !watch->second.send_signal || !watch->second.send_signal(signal)) co_return false;
  // The runtime's word can come first, and then the watch is dropped.
  while (watches.contains(id.value) && !watches.at(id.value).gone) co_await process_ended_.WaitFor(1s);
  co_return true;
}

void Pleg::Forget(const PodUid& uid) {
  pods_.erase(uid);
  listed_.erase(uid);
}

}  // namespace podloop
