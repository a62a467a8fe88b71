#include "agent/eviction/blame.h"

#include <algorithm>

namespace podloop {
namespace {

// Less than this is the noise of any running program.
int64_t LeastToBlame(Scarce scarce) {
  if (scarce == Scarce::kPids) return 20;
  return scarce == Scarce::kInodes ? 100 : 4 << 20;
}

int64_t SignificantChange(const Reading& reading) {
  return std::max(std::min(reading.threshold / 4, reading.level.capacity / 50), LeastToBlame(reading.scarce));
}

// A start time has whole seconds. One in the future is from before the clock was set back.
bool BeganBefore(const Baseline& baseline, WallTime started_at, WallTime now) {
  return started_at + 1s < baseline.at || started_at > now;
}

int64_t OwnUsage(const Consumer& consumer) { return consumer.usage.value_or(0) - consumer.cache; }

int64_t GrowthOf(const Consumer& consumer, const Baseline& baseline, WallTime now) {
  if (IsMissingFrom(baseline, consumer.pod->uid, consumer.started_at, now)) return 0;
  const auto before = baseline.usage.find(consumer.pod->uid);
  return std::max<int64_t>(OwnUsage(consumer) - (before != baseline.usage.end() ? before->second : 0), 0);
}

struct Shares {
  const Consumer* largest = nullptr;
  int64_t most = 0;
  int64_t sum = 0;

  void Add(const Consumer& consumer, int64_t amount) {
    sum += std::max<int64_t>(amount, 0);
    if (amount <= most) return;
    largest = &consumer;
    most = amount;
  }
};

}  // namespace

void Baseline::Forget(const PodUid& uid) { available += std::exchange(usage[uid], 0); }

Baseline TakeBaseline(const Reading& reading, const std::vector<Consumer>& consumers, WallTime now) {
  Baseline baseline{reading.level.available, reading.Headroom() < 0, now};
  for (const Consumer& consumer : consumers) {
    if (consumer.partial) {
      baseline.unanswered.insert(consumer.pod->uid);
    } else {
      baseline.usage[consumer.pod->uid] = OwnUsage(consumer);
    }
    if (consumer.on_host) baseline.on_host[consumer.pod->uid] = *consumer.on_host;
  }
  return baseline;
}

int64_t AddedOnHost(const Consumer& consumer, const Baseline& baseline, WallTime now) {
  if (!consumer.on_host) return 0;
  const HostUse& use = *consumer.on_host;
  const auto before = baseline.on_host.find(consumer.pod->uid);
  if (before == baseline.on_host.end() && BeganBefore(baseline, consumer.started_at, now)) return 0;
  const HostUse then = before != baseline.on_host.end() ? before->second : HostUse();
  const int64_t gained = use.held - then.held;
  // A restart begins the count again.
  const int64_t written = use.written - (use.written >= then.written ? then.written : 0);
  // Otherwise it rewrites its files, found them there, or shares the path with the real writer.
  const bool is_own = gained <= 2 * written && written <= 2 * gained;
  return is_own ? std::min(gained, written) : 0;
}

bool IsMissingFrom(const Baseline& baseline, const PodUid& uid, WallTime started_at, WallTime now) {
  return BeganBefore(baseline, started_at, now) && !baseline.usage.contains(uid);
}

bool HasMovedFrom(const Baseline& baseline, const Reading& reading) {
  const int64_t significant = SignificantChange(reading);
  const int64_t risen = reading.level.available - baseline.available;
  if (baseline.under_pressure) return risen >= significant;
  // From just above the threshold, the last straw would get the blame.
  if (reading.Headroom() < significant) return false;
  const int64_t half_way = (baseline.available - reading.threshold) / 2;
  return std::abs(risen) >= std::max(significant, std::min(reading.level.capacity / 20, half_way));
}

bool IsWorthJudging(const Baseline* baseline, const Reading& reading) {
  // The kubelet's signal counts active page cache as used, so a backup or a large read can meet the threshold.
  if (reading.Headroom() >= 0 || reading.level.cache / 2 >= reading.threshold) return false;
  return baseline == nullptr || !baseline->under_pressure ||
         baseline->available - reading.level.available >= SignificantChange(reading);
}

const Consumer* FindCulprit(const Reading& reading, const Baseline* baseline, const std::vector<Consumer>& consumers,
                            WallTime now) {
  int64_t cache = 0;
  int64_t growth_within_requests = 0;
  Shares growth_past_request;
  Shares past_request;
  Shares growth;
  for (const Consumer& consumer : consumers) {
    const int64_t grown = baseline != nullptr ? GrowthOf(consumer, *baseline, now) : 0;
    const int64_t added = baseline != nullptr ? AddedOnHost(consumer, *baseline, now) : 0;
    const int64_t excess = OwnUsage(consumer) - RequestOf(reading.scarce, *consumer.pod);
    const int64_t grown_past_request = std::clamp<int64_t>(excess, 0, grown);
    cache += consumer.cache;
    growth_within_requests += grown - grown_past_request;
    if (IsSparedFromEviction(*consumer.pod)) continue;
    growth_past_request.Add(consumer, grown_past_request + added);
    past_request.Add(consumer, excess);
    growth.Add(consumer, grown + added);
  }
  if (reading.Headroom() + cache >= 0) return nullptr;
  const int64_t least = LeastToBlame(reading.scarce);
  const int64_t quarter_of_used = (reading.level.capacity - reading.level.available) / 4;
  if (past_request.most >= std::max(least, 3 * quarter_of_used)) return past_request.largest;
  if (baseline == nullptr) return nullptr;

  const int64_t fall = baseline->available - reading.level.available;
  const auto explains_fall = [&](const Shares& shares) { return shares.most >= least && 2 * shares.sum >= fall; };
  if (explains_fall(growth_past_request)) return growth_past_request.largest;
  // Others have only taken what they were promised, and found it in use.
  if (2 * growth_within_requests >= fall && past_request.most >= std::max(least, quarter_of_used))
    return past_request.largest;
  return explains_fall(growth) ? growth.largest : nullptr;
}

}  // namespace podloop
