#include "agent/eviction/storage_limits.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/eviction/eviction_rules.h"
#include "api/pod_facts.h"

namespace podloop {
namespace {

constexpr std::string_view kStorage = "ephemeral-storage";
// Measuring volumes takes at most about one part in this many of the time.
constexpr int kMeasuringShare = 50;
constexpr Duration kShortestMeasuringPause = 10s;
constexpr Duration kLongestMeasuringPause = 1min;
constexpr Duration kBackOffAfterOverrun = 10s;

struct Overrun {
  std::string signal;
  std::string message;
};

int64_t BytesOf(const std::map<std::string, TreeUsage>& parts, const std::string& name) {
  const auto found = parts.find(name);
  return found == parts.end() ? 0 : found->second.bytes;
}

// The kernel enforces the limit of a volume in memory.
Quantity DiskLimitOf(const Volume& volume) {
  const auto* empty_dir = std::get_if<EmptyDirVolume>(&volume.source);
  return empty_dir != nullptr && !empty_dir->in_memory ? empty_dir->size_limit.value_or(Quantity()) : Quantity();
}

// As in the kubelet, containers without a limit add nothing to the pod's.
Quantity PodStorageLimit(const PodSpec& spec) {
  Quantity together;
  Quantity during_init;
  for (const Container& container : spec.containers) {
    Quantity limit = AmountOf(container.resources.limits, kStorage);
    if (container.role == ContainerRole::kInit) {
      during_init = std::max(during_init, limit += together);
    } else {
      together += limit;
    }
  }
  return std::max(together, during_init);
}

bool Exceeds(int64_t bytes, const Quantity& limit) { return limit > Quantity() && bytes > limit.Value(); }

bool HasStorageLimit(const PodSpec& spec) {
  return PodStorageLimit(spec) > Quantity() ||
         std::ranges::any_of(spec.volumes, [](const Volume& volume) { return DiskLimitOf(volume) > Quantity(); });
}

std::optional<Overrun> FindOverrun(const PodSpec& spec, const PodDisk& disk) {
  for (const Volume& volume : spec.volumes) {
    const Quantity limit = DiskLimitOf(volume);
    if (!Exceeds(BytesOf(disk.volumes, volume.name), limit)) continue;
    return Overrun{"emptydirfs.limit", fmt::format(R"(Usage of EmptyDir volume "{}" exceeds the limit "{}". )",
                                                   volume.name, limit.String())};
  }
  if (const Quantity limit = PodStorageLimit(spec); Exceeds(disk.total.bytes, limit)) {
    return Overrun{
        "ephemeralpodfs.limit",
        fmt::format("Pod ephemeral local storage usage exceeds the total limit of containers {}. ", limit.String())};
  }
  for (const Container& container : spec.containers) {
    const Quantity limit = AmountOf(container.resources.limits, kStorage);
    const int64_t used = BytesOf(disk.layers, container.name) + BytesOf(disk.logs, container.name);
    if (!Exceeds(used, limit)) continue;
    return Overrun{"ephemeralcontainerfs.limit",
                   fmt::format(R"(Container {} exceeded its local ephemeral storage limit "{}". )", container.name,
                               limit.String())};
  }
  return std::nullopt;
}

}  // namespace

StorageLimits::StorageLimits(Loop& loop, Meter& meter, Evictor& evictor, Recorder& recorder)
    : loop_(loop), meter_(meter), evictor_(evictor), recorder_(recorder) {
  tasks_.Spawn(Watch());
}

Task<> StorageLimits::Watch() {
  Duration pause = kShortestMeasuringPause;
  while (true) {
    co_await Sleep(loop_, pause);
    const TimePoint began = loop_.Now();
    std::vector<PodPtr> pods = evictor_.PodsIn({PodStage::kSyncing});
    std::erase_if(pods, [](const PodPtr& pod) { return !HasStorageLimit(pod->spec); });
    const PodDisks disks = co_await meter_.Disks(pods);
    std::set<PodUid> overrunning;
    for (const PodPtr& pod : pods) {
      if (Enforce(pod, disks.at(pod->uid))) overrunning.insert(pod->uid);
    }
    overrunning_ = std::move(overrunning);
    pause = std::clamp((loop_.Now() - began) * kMeasuringShare, kShortestMeasuringPause, kLongestMeasuringPause);
  }
}

// Returns whether the pod is over a limit.
bool StorageLimits::Enforce(const PodPtr& pod, const PodDisk& disk) {
  const auto overrun = FindOverrun(pod->spec, disk);
  // It may have ended while it was being measured.
  if (!overrun || !evictor_.IsIn(pod->uid, {PodStage::kSyncing})) return false;
  if (!IsSparedFromEviction(*pod)) {
    tasks_.Spawn(evictor_.Evict(pod, overrun->signal, overrun->message, kImmediateGrace, kBackOffAfterOverrun));
  } else if (!overrunning_.contains(pod->uid)) {
    recorder_.Send(pod.get(), {Event::Kind::kWarning, "StorageLimitExceeded",
                               overrun->message + "Pods with a system priority class are not evicted."});
  }
  return true;
}

}  // namespace podloop
