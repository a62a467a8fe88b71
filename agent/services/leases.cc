#include "agent/services/leases.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace podloop::services {

std::vector<std::optional<uint32_t>> Leases::Assign(std::span<const Request> requests, const Pool& pool) {
  ++round_;
  std::vector<std::optional<uint32_t>> numbers(requests.size());
  std::map<uint32_t, std::string_view> owners;
  const auto offer = [&](size_t i, uint32_t number) {
    if (number - pool.first >= pool.size) return;
    const auto [holder, added] = owners.emplace(number, requests[i].owner);
    if (!added && (!requests[i].wanted || holder->second != requests[i].owner)) return;
    numbers[i] = number;
    Grant(requests[i].name, number);
  };
  for (size_t i = 0; i < requests.size(); ++i) {
    if (requests[i].wanted) offer(i, *requests[i].wanted);
  }
  for (size_t i = 0; i < requests.size(); ++i) {
    const auto held = leases_.find(requests[i].name);
    if (!requests[i].wanted && held != leases_.end()) offer(i, held->second.number);
  }
  for (size_t i = 0; i < requests.size(); ++i) {
    if (numbers[i] || requests[i].wanted) continue;
    const std::optional<uint32_t> number = Choose(requests[i].name, pool);
    if (!number) break;  // It has tried the whole pool.
    offer(i, *number);
  }
  changed_ |= std::erase_if(leases_, [&](const auto& entry) {
                return entry.second.round != round_ && owners.contains(entry.second.number);
              }) > 0;
  ForgetOldest();
  return numbers;
}

void Leases::Grant(const std::string& name, uint32_t number) {
  Lease& lease = leases_[name];
  changed_ |= lease.number != number;
  lease = {number, round_};
}

// The first choice follows from the name, so that a lost record changes little.
std::optional<uint32_t> Leases::Choose(const std::string& name, const Pool& pool) const {
  std::map<uint32_t, int64_t> last_used;
  for (const auto& [other, lease] : leases_) last_used[lease.number] = std::max(last_used[lease.number], lease.round);
  const uint32_t open = pool.size - pool.reserved;
  const uint64_t start = Fingerprint(name) % open;
  std::optional<uint32_t> longest_idle;
  for (uint32_t step = 0; step < pool.size; ++step) {
    const uint32_t number = pool.first + (step < open ? pool.reserved + (start + step) % open : step - open);
    if (!pool.may_choose(number)) continue;
    const auto used = last_used.find(number);
    if (used == last_used.end()) return number;
    if (used->second < (longest_idle ? last_used[*longest_idle] : round_)) longest_idle = number;
  }
  return longest_idle;
}

void Leases::ForgetOldest() {
  std::vector<std::pair<int64_t, std::string>> idle;
  if (leases_.size() <= kMaxIdle) return;
  for (const auto& [name, lease] : leases_) {
    if (lease.round != round_) idle.emplace_back(lease.round, name);
  }
  std::ranges::sort(idle);
  for (size_t i = 0; i + kMaxIdle < idle.size(); ++i) leases_.erase(idle[i].second);
}

json::object Leases::Encode() const {
  json::object record;
  for (const auto& [name, lease] : leases_)
    record[name] = json::object{{"number", lease.number}, {"round", lease.round}};
  return record;
}

Leases Leases::Decode(JsonView record) {
  Leases read;
  for (const auto& [name, value] : record.Members()) {
    const Lease lease{static_cast<uint32_t>(JsonView(value)["number"].Int()), JsonView(value)["round"].Int()};
    read.leases_.emplace(name, lease);
    read.round_ = std::max(read.round_, lease.round);
  }
  return read;
}

}  // namespace podloop::services
