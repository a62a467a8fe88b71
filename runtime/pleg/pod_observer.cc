#include "runtime/pleg/pod_observer.h"

#include <algorithm>

#include "runtime/groups/group_marks.h"
#include "runtime/pleg/from_cri.h"
#include "runtime/wording.h"

namespace podloop {
namespace {

constexpr int kKilledExitCode = 137;

template <class Item, class Key>
const Item* WithId(const std::vector<Item>& items, const Key& id) {
  const auto found = std::ranges::find(items, id, &Item::id);
  return found == items.end() ? nullptr : &*found;
}

// Whether the plan would stop or remove an instance on the strength of its state.
bool CallsForStop(const std::vector<Instance>& instances, const std::vector<ObservedSandbox>& sandboxes) {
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

Task<Status> PodObserver::Observe(Runtime& runtime) {
  stale_ = false;  // First, so that an event which comes meanwhile counts.
  Result<ObservedPod> pod = co_await Read(runtime);
  if (!pod) {
    stale_ = true;
    co_return pod.error();
  }
  known_ = std::move(*pod);
  std::erase_if(seats_, [&](const auto& seat) { return WithId(known_.sandboxes, seat.first) == nullptr; });
  exits_.KeepRunning(known_);
  for (Instance& instance : known_.instances) {
    if (late_oom_kills_.erase(instance.id) > 0) cri::MarkOomKilled(instance);
  }
  co_return {};
}

Task<Result<ObservedPod>> PodObserver::Read(Runtime& runtime) {
  // Both lists go out in one write, and mostly come back in one read.
  auto [sandboxes, instances] = co_await Both(tools_.loop, ReadSandboxes(runtime), ReadInstances(runtime));
  if (!sandboxes) co_return sandboxes.error();
  // The instances may have moved on while the sandboxes were awaited.
  if (instances && CallsForStop(*instances, *sandboxes)) instances = co_await ReadInstances(runtime);
  if (!instances) co_return instances.error();
  const Status killed = co_await KillRemains(*instances);
  if (!killed) co_return killed.error();
  std::ranges::sort(*sandboxes, std::greater(), &ObservedSandbox::attempt);
  std::ranges::sort(*instances, std::greater(), &Instance::attempt);
  co_return ObservedPod{std::move(*sandboxes), std::move(*instances)};
}

Task<Result<std::vector<ObservedSandbox>>> PodObserver::ReadSandboxes(Runtime& runtime) {
  const auto entries = co_await runtime.ListSandboxes(uid_);
  if (!entries) co_return entries.error();
  std::vector<ObservedSandbox> sandboxes;
  for (const cri::SandboxEntry& entry : *entries) {
    const ObservedSandbox* known = WithId(known_.sandboxes, entry.id);
    if (known != nullptr && known->ready == entry.ready) {
      sandboxes.push_back(*known);
      continue;
    }
    // Only a verbose status has the pid.
    auto status = co_await runtime.SandboxStatus(entry.id, /*verbose=*/entry.ready);
    if (status.Is(Code::kNotFound)) continue;
    if (!status) co_return status.error();
    if (std::optional<Seat> seat = SeatOf(*status)) seats_[entry.id] = std::move(*seat);
    // CRI-O pins a pod's namespaces with mounts, so its sandbox has no process that could die.
    const bool has_no_process = status->pid == 0 && !status->info.empty();
    if (status->ready && !has_no_process) exits_.Watch(entry.id, status->pid);
    sandboxes.push_back(SandboxFrom(entry, std::move(*status)));
  }
  co_return sandboxes;
}

Task<Result<std::vector<Instance>>> PodObserver::ReadInstances(Runtime& runtime) {
  const auto entries = co_await runtime.ListContainers(uid_);
  if (!entries) co_return entries.error();
  std::vector<Instance> instances;
  for (const cri::ContainerEntry& entry : *entries) {
    const Instance* known = WithId(known_.instances, entry.id);
    if (known != nullptr && known->state == entry.state) {
      instances.push_back(*known);
      continue;
    }
    auto status = co_await runtime.ContainerStatus(entry.id, /*verbose=*/entry.state != InstanceState::kExited);
    if (status.Is(Code::kNotFound)) continue;
    if (!status) co_return status.error();
    if (status->state == InstanceState::kRunning) exits_.Watch(entry.id, status->pid);
    Instance& instance = instances.emplace_back(InstanceFrom(entry, std::move(*status)));
    if (instance.exit_code == kKilledExitCode && instance.exit_kind != ExitKind::kOomKilled)
      polls_.Spawn(PollForOomKill(entry.id));
    const std::optional<int> code = exits_.ExitCodeOf(entry.id);
    if (code && instance.exit_kind == ExitKind::kCodeLost) cri::SetExitCode(instance, *code);
  }
  co_return instances;
}

// When a shim dies, containerd says at once that its containers have exited. Version 1 kills them a little later, and
// version 2 never does. So an exit of that kind is believed only once it has been made true.
Task<Status> PodObserver::KillRemains(const std::vector<Instance>& instances) {
  for (const Instance& instance : instances) {
    const Instance* known = WithId(known_.instances, instance.id);
    const bool is_news = known == nullptr || known->state != instance.state;
    if (!is_news || !cri::MayHaveLostShim(instance)) continue;
    const Status killed = co_await tools_.processes.KillRemains(instance.id.value);
    if (!killed) co_return Error{"container " + instance.name + " has lost its shim: " + killed.error().message};
  }
  co_return {};
}

// The runtime hears of an exit and of its cause apart, and the cause can come second.
Task<> PodObserver::PollForOomKill(ContainerId id) {
  for (const Duration delay : {Duration(50ms), Duration(300ms), Duration(2s)}) {
    co_await Sleep(tools_.loop, delay);
    const auto status = co_await tools_.runtime.ContainerStatus(id, /*verbose=*/false);
    if (!status) co_return;
    if (cri::ExitKindOf(*status) != ExitKind::kOomKilled) continue;
    late_oom_kills_.insert(id);
    co_return tools_.on_event({PlegEvent::Kind::kChanged, uid_, id});
  }
}

const Seat* PodObserver::FindSeat(const SandboxId& sandbox) const {
  const auto seat = seats_.find(sandbox);
  return seat == seats_.end() ? nullptr : &seat->second;
}

const SandboxId* PodObserver::GroupedSandboxOf(const ContainerId& id) const {
  const Instance* instance = WithId(known_.instances, id);
  return instance != nullptr && seats_.contains(instance->sandbox) ? &instance->sandbox : nullptr;
}

}  // namespace podloop
