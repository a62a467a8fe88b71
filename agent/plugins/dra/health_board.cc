#include "agent/plugins/dra/health_board.h"

namespace podloop::dra {
namespace {

constexpr Duration kUsualValidity = 30s;
constexpr size_t kMostReports = 4096;
constexpr size_t kLongestDeviceName = 253 + 63;  // With its pool's, as the API server allows them.

}  // namespace

HealthBoard::HealthBoard(Loop& loop, std::function<void()> on_change)
    : loop_(loop), on_change_(std::move(on_change)), expiry_(loop, [this] { ForgetUpTo(loop_.Now()); }) {}

void HealthBoard::Take(std::vector<HealthReport> reports) {
  bool changed = false;
  for (HealthReport& report : reports) {
    if (report.pool.size() + report.device.size() > kLongestDeviceName) continue;
    std::pair key{std::move(report.pool), std::move(report.device)};
    if (entries_.size() == kMostReports && !entries_.contains(key)) continue;
    Entry& entry = entries_[std::move(key)];
    changed |= entry.health != report.health;
    entry = {report.health, loop_.Now() + (report.valid_for > 0s ? report.valid_for : kUsualValidity)};
    expiry_.StartNoLaterThan(entry.expires);
  }
  if (changed) on_change_();
}

Health HealthBoard::Of(const Device& device) const {
  const auto entry = entries_.find({device.pool, device.name});
  return entry != entries_.end() ? entry->second.health : Health::kUnknown;
}

void HealthBoard::ForgetUpTo(TimePoint limit) {
  const size_t forgotten = std::erase_if(entries_, [&](const auto& entry) { return entry.second.expires <= limit; });
  expiry_.Stop();
  for (const auto& [key, entry] : entries_) expiry_.StartNoLaterThan(entry.expires);
  if (forgotten > 0) on_change_();
}

}  // namespace podloop::dra
