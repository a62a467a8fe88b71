#include "agent/pod/obstacles.h"

#include <algorithm>
#include <array>

namespace podloop {
namespace {

// These wait for something to appear, and looking for it is cheap.
constexpr std::array kAbsences{Reason::kFailedMount,     Reason::kDeviceNotFound, Reason::kCreateContainerConfigError,
                               Reason::kNetworkNotReady, Reason::kErrImagePull,   Reason::kErrImageNeverPull,
                               Reason::kImagePullBackOff};

Duration RetryDelay(Reason reason, int failures) {
  if (std::ranges::find(kAbsences, reason) != kAbsences.end()) return 2s;
  return std::min<Duration>(100ms * (1 << std::min(failures, 7)), 10s);
}

}  // namespace

bool Obstacles::Failed(const Concern& concern, const Error& error, TimePoint now) {
  const int earlier = failures(concern);
  const bool news = Wait(concern, {error.reason, error.message, now + RetryDelay(error.reason, earlier)});
  entries_.at(concern).failures = earlier + 1;
  return news;
}

bool Obstacles::Wait(const Concern& concern, Obstacle obstacle) {
  Entry& entry = entries_[concern];
  const bool news = entry.obstacle.reason != obstacle.reason || entry.obstacle.message != obstacle.message;
  entry = {std::move(obstacle)};
  return news;
}

void Obstacles::Clear(Concern::Kind kind) {
  std::erase_if(entries_, [kind](const auto& entry) { return entry.first.kind == kind; });
}

void Obstacles::RetryNow(TimePoint now) {
  for (auto& [concern, entry] : entries_) {
    if (entry.failures > 0) entry.obstacle.retry_at = now;
  }
}

bool Obstacles::Blocks(const Concern& concern, TimePoint now) const {
  return failures(concern) > 0 && Find(concern)->retry_at > now;
}

int Obstacles::failures(const Concern& concern) const {
  const auto found = entries_.find(concern);
  return found == entries_.end() ? 0 : found->second.failures;
}

const Obstacle* Obstacles::Find(const Concern& concern) const {
  const auto found = entries_.find(concern);
  return found == entries_.end() ? nullptr : &found->second.obstacle;
}

const Obstacle* Obstacles::OfPod() const {
  const bool any = !entries_.empty() && entries_.begin()->first.container.empty();
  return any ? &entries_.begin()->second.obstacle : nullptr;
}

std::map<std::string, Obstacle> Obstacles::OfContainers() const {
  std::map<std::string, Obstacle> obstacles;
  for (const auto& [concern, entry] : entries_) {
    if (concern.kind == Concern::kStart) obstacles.emplace(concern.container, entry.obstacle);
  }
  return obstacles;
}

std::optional<TimePoint> Obstacles::NextRetry(TimePoint now) const {
  std::optional<TimePoint> next;
  for (const auto& [concern, entry] : entries_) {
    if (entry.obstacle.retry_at > now && (!next || entry.obstacle.retry_at < next)) next = entry.obstacle.retry_at;
  }
  return next;
}

}  // namespace podloop
