#include "agent/core/obstacles.h"

#include <algorithm>
#include <array>

namespace podloop {
namespace {

// These wait for something to appear, and looking for it is cheap.
constexpr std::array<std::string_view, 7> kAbsences{"FailedMount",     "DeviceNotFound", "CreateContainerConfigError",
                                                    "NetworkNotReady", "ErrImagePull",   "ErrImageNeverPull",
                                                    "ImagePullBackOff"};

Duration RetryDelay(std::string_view reason, int failures) {
  if (std::ranges::find(kAbsences, reason) != kAbsences.end()) return 2s;
  return std::min<Duration>(100ms * (1 << std::min(failures, 7)), 10s);
}

}  // namespace

bool Obstacles::Failed(std::string_view who, const Error& error, TimePoint now) {
  const int earlier = failures(who);
  const bool news = Wait(who, {error.reason, error.message, now + RetryDelay(error.reason, earlier)});
  entries_.find(who)->second.failures = earlier + 1;
  return news;
}

bool Obstacles::Wait(std::string_view who, Obstacle obstacle) {
  Entry& entry = entries_[std::string(who)];
  const bool news = entry.obstacle.reason != obstacle.reason || entry.obstacle.message != obstacle.message;
  entry = {std::move(obstacle)};
  return news;
}

void Obstacles::Clear(std::string_view who) {
  if (const auto found = entries_.find(who); found != entries_.end()) entries_.erase(found);
}

void Obstacles::RetryNow(TimePoint now) {
  for (auto& [who, entry] : entries_) {
    if (entry.failures > 0) entry.obstacle.retry_at = now;
  }
}

bool Obstacles::Blocks(std::string_view who, TimePoint now) const {
  return failures(who) > 0 && Find(who)->retry_at > now;
}

int Obstacles::failures(std::string_view who) const {
  const auto found = entries_.find(who);
  return found == entries_.end() ? 0 : found->second.failures;
}

const Obstacle* Obstacles::Find(std::string_view who) const {
  const auto found = entries_.find(who);
  return found == entries_.end() ? nullptr : &found->second.obstacle;
}

std::map<std::string, Obstacle> Obstacles::OfContainers() const {
  std::map<std::string, Obstacle> obstacles;
  for (const auto& [who, entry] : entries_) {
    if (who != kWholePod) obstacles.emplace(who, entry.obstacle);
  }
  return obstacles;
}

std::optional<TimePoint> Obstacles::NextRetry(TimePoint now) const {
  std::optional<TimePoint> next;
  for (const auto& [who, entry] : entries_) {
    if (entry.obstacle.retry_at > now && (!next || entry.obstacle.retry_at < next)) next = entry.obstacle.retry_at;
  }
  return next;
}

}  // namespace podloop
