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

int64_t OwnUsage(const Consumer& consumer) { return consumer.usage.value_or(0) - consumer.cache; }

int64_t GrowthOf(const Consumer& consumer, const Baseline* baseline, WallTime now) {
  if (baseline == nullptr) return OwnUsage(consumer);
  if (IsMissingFrom(*baseline, consumer.pod->uid, consumer.started_at, now)) return 0;
  const auto before = baseline->usage.find(consumer.pod->uid);
  return std::max<int64_t>(OwnUsage(consumer) - (before != baseline->usage.end() ? before->second : 0), 0);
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
  for (const Consumer& consumer : consumers) baseline.usage[consumer.pod->uid] = OwnUsage(consumer);
  return baseline;
}

bool IsMissingFrom(const Baseline& baseline, const PodUid& uid, WallTime started_at, WallTime now) {
  // A start time has whole seconds. One in the future is from before the clock was set back.
  const bool older = started_at + 1s < baseline.at || started_at > now;
  return older && !baseline.usage.contains(uid);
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

bool IsWorthJudging(const Baseline& baseline, const Reading& reading) {
  return !baseline.under_pressure || baseline.available - reading.level.available >= SignificantChange(reading);
}

const Consumer* FindCulprit(const Reading& reading, const Baseline* baseline, const std::vector<Consumer>& consumers,
                            WallTime now) {
  const auto [available, capacity] = reading.level;
  int64_t cache = 0;
  int64_t all_growth = 0;
  Shares growth_past_request;
  Shares past_request;
  Shares growth;
  for (const Consumer& consumer : consumers) {
    const int64_t grown = GrowthOf(consumer, baseline, now);
    cache += consumer.cache;
    all_growth += grown;
    if (IsSparedFromEviction(*consumer.pod)) continue;
    const int64_t excess = OwnUsage(consumer) - RequestOf(reading.scarce, *consumer.pod);
    growth_past_request.Add(consumer, std::min(grown, excess));
    past_request.Add(consumer, excess);
    growth.Add(consumer, grown);
  }
  const int64_t fall = (baseline != nullptr ? baseline->available : capacity) - available;
  if (reading.Headroom() + cache >= 0 || 2 * all_growth < fall) return nullptr;

  const int64_t least = LeastToBlame(reading.scarce);
  const auto explains_fall = [&](const Shares& shares) { return shares.most >= least && 2 * shares.sum >= fall; };
  if (explains_fall(growth_past_request)) return growth_past_request.largest;
  // Others have only taken what they were promised, and found it in use.
  if (past_request.most >= std::max(least, (capacity - available) / 4)) return past_request.largest;
  return explains_fall(growth) ? growth.largest : nullptr;
}

}  // namespace podloop
