#include "agent/resources/allocators.h"

#include <algorithm>

namespace podloop {
namespace {

Task<> ReleaseFrom(Allocator& allocator, PodUid uid, Status& outcome) {
  const Status released = co_await allocator.Release(std::move(uid));
  if (!released) outcome = released;
}

}  // namespace

Allocators::Allocators(Loop& loop, std::vector<Allocator*> all, std::function<void(const PodUid&)> on_change)
    : loop_(loop), all_(std::move(all)), released_(loop), announce_(loop, [this, on_change = std::move(on_change)] {
        for (const PodUid& uid : std::exchange(changed_, {})) on_change(uid);
      }) {
  for (Allocator* allocator : all_) {
    links_.push_back(allocator->OnChange([this](const PodUid& uid) {
      changed_.insert(uid);
      announce_.StartNoLaterThan(loop_.Now());
    }));
  }
}

bool Allocators::AreNeededBy(const Pod& pod) const {
  return std::ranges::any_of(all_, [&](const Allocator* allocator) { return allocator->IsNeededBy(pod); });
}

bool Allocators::Hold(const PodUid& uid) const {
  return std::ranges::any_of(all_, [&](const Allocator* allocator) { return allocator->Holds(uid); });
}

std::set<PodUid> Allocators::Holders() const {
  std::set<PodUid> holders;
  for (const Allocator* allocator : all_) {
    for (PodUid& uid : allocator->Holders()) holders.insert(std::move(uid));
  }
  return holders;
}

Task<> Allocators::AwaitRelease(PodUid uid) {
  while (releasing_.contains(uid)) co_await released_.Wait();
}

Task<Status> Allocators::Reserve(PodPtr pod, Occasion occasion) {
  co_await AwaitRelease(pod->uid);
  for (Allocator* allocator : all_) {
    if (!allocator->IsNeededBy(*pod)) continue;
    const Status reserved = co_await allocator->Reserve(pod, occasion);
    if (!reserved) co_return reserved;
  }
  co_return {};
}

Task<Status> Allocators::BeforeCreate(PodPtr pod, std::string container) {
  for (Allocator* allocator : all_) {
    if (!allocator->IsNeededBy(*pod)) continue;
    const Status ready = co_await allocator->BeforeCreate(pod, container);
    if (!ready) co_return ready;
  }
  co_return {};
}

cri::ContainerEdits Allocators::EditsFor(const Pod& pod, const Container& container) const {
  cri::ContainerEdits edits;
  for (const Allocator* allocator : all_) {
    if (allocator->IsNeededBy(pod)) allocator->Edit(pod, container, edits);
  }
  return edits;
}

void Allocators::EditSandbox(const Pod& pod, cri::SandboxConfig& config) const {
  for (const Allocator* allocator : all_) {
    if (allocator->IsNeededBy(pod)) allocator->EditSandbox(pod, config);
  }
}

Task<Status> Allocators::Release(PodUid uid) {
  co_await AwaitRelease(uid);
  releasing_.insert(uid);
  Status outcome;
  std::vector<Task<>> releases;
  for (Allocator* allocator : all_) {
    if (allocator->Holds(uid)) releases.push_back(ReleaseFrom(*allocator, uid, outcome));
  }
  co_await WhenAll(loop_, std::move(releases));
  releasing_.erase(uid);
  released_.Notify();
  co_return outcome;
}

Holdings Allocators::HoldingsOf(const Pod& pod, const Container& container) const {
  Holdings holdings;
  for (const Allocator* allocator : all_) {
    if (allocator->Holds(pod.uid)) allocator->Describe(pod, container, holdings);
  }
  return holdings;
}

Holdings Allocators::Allocatable() const {
  Holdings holdings;
  for (const Allocator* allocator : all_) allocator->DescribeAllocatable(holdings);
  return holdings;
}

std::string Allocators::Activity(const PodUid& uid) const {
  for (const Allocator* allocator : all_) {
    if (std::string activity = allocator->Activity(uid); !activity.empty()) return activity;
  }
  return "";
}

}  // namespace podloop
