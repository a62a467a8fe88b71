#include "agent/resources/pinning/container_mover.h"

#include <algorithm>

#include "base/log.h"

namespace podloop::pinning {
namespace {

constexpr size_t kMovesAtOnce = 8;
constexpr Duration kFirstPause = 100ms;

}  // namespace

ContainerMover::ContainerMover(Loop& loop, Runtime& runtime, StatusManager& statuses, PinningAllocator& allocator,
                               Duration longest_pause)
    : runtime_(runtime),
      statuses_(statuses),
      allocator_(allocator),
      longest_pause_(std::max(longest_pause, kFirstPause)),
      wake_(loop),
      retry_(loop, [this] { LookSoon(); }),
      calls_(loop, kMovesAtOnce),
      links_{allocator.OnNewTargets([this] { LookSoon(); }),
             statuses.OnChange([this](const PodUid& uid) { NoteStatus(uid); })} {
  tasks_.Spawn(LookForever());
}

void ContainerMover::NoteStatus(const PodUid& uid) {
  const StatusManager::Entry* entry = statuses_.Find(uid);
  if (entry == nullptr) return;
  const PodStatus& status = entry->status;
  for (const auto* list : {&status.init_containers, &status.containers, &status.ephemeral_containers}) {
    for (const ContainerStatus& container : *list) {
      if (container.container_id.empty() || std::holds_alternative<Terminated>(container.state)) continue;
      const ContainerId id(container.container_id.substr(container.container_id.rfind('/') + 1));
      if (!known_.contains(id)) LookSoon();
    }
  }
}

void ContainerMover::LookSoon() {
  look_wanted_ = true;
  wake_.Notify();
}

void ContainerMover::LookAfterPause() {
  if (retry_.due()) return;
  pause_ = std::clamp(2 * pause_, kFirstPause, longest_pause_);
  retry_.Start(pause_);
}

Task<> ContainerMover::LookForever() {
  while (allocator_.HasTargets()) {
    while (!std::exchange(look_wanted_, false)) co_await wake_.Wait();
    const auto listed = co_await runtime_.ListContainers(PodUid());
    if (listed) {
      MoveStrays(*listed);
    } else {
      LookAfterPause();
    }
  }
  links_.clear();
  known_.clear();
}

void ContainerMover::MoveStrays(const std::vector<cri::ContainerEntry>& containers) {
  std::set<ContainerId> running;
  bool all_met = true;
  for (const cri::ContainerEntry& container : containers) {
    // The runtime may lose a change to a container that is starting.
    all_met &= container.state != InstanceState::kCreated;
    if (container.state != InstanceState::kRunning || container.pod.empty()) continue;
    running.insert(container.id);
    if (statuses_.Find(container.pod) == nullptr) {
      all_met = false;
      continue;
    }
    Known& known = known_[container.id];
    const Cpuset target = allocator_.TargetOf(container.pod, container.name);
    if (!known.moving && (target == known.has || target == Cpuset())) continue;
    all_met = false;
    if (known.moving || (known.failing && retry_.due())) continue;
    known.moving = true;
    tasks_.Spawn(Move(container));
  }
  std::erase_if(known_, [&](const auto& entry) { return !entry.second.moving && !running.contains(entry.first); });
  if (std::ranges::none_of(known_, [](const auto& entry) { return entry.second.failing; })) pause_ = {};
  if (all_met && known_.size() == running.size()) allocator_.NoteTargetsMet();
}

Task<> ContainerMover::Move(cri::ContainerEntry container) {
  const Semaphore::Permit turn = co_await calls_.Acquire();
  const Cpuset target = allocator_.TargetOf(container.pod, container.name);
  cri::LinuxResources change{.cpus = target.cpus, .memory_nodes = target.memory_nodes};
  const Status moved = co_await runtime_.UpdateContainer(container.id, std::move(change));
  Known& known = known_.at(container.id);
  // The first failure is mostly a container that has just ended.
  if (!moved && known.failing && !std::exchange(known.reported, true)) {
    log::Warn("cannot change the cpuset of container {} of pod {}: {}", container.name, container.pod.value,
              moved.error().message);
  }
  known.moving = false;
  known.failing = !moved;
  // A call that failed may have taken effect all the same.
  known.has = moved ? target : Cpuset();
  if (!moved) {
    LookAfterPause();
  } else if (target != allocator_.TargetOf(container.pod, container.name) ||
             std::ranges::none_of(known_, [](const auto& entry) { return entry.second.moving; })) {
    LookSoon();
  }
}

}  // namespace podloop::pinning
