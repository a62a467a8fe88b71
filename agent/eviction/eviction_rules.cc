#include "agent/eviction/eviction_rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/pod_facts.h"

namespace podloop {
namespace {

constexpr Duration kShortestPause = 2s;
constexpr Duration kLongestPause = 10s;
constexpr int64_t kFastBytesASecond = 100 << 20;

struct Signal {
  std::string_view name;
  Scarce scarce;
  std::optional<Level> level;
  std::string_view setting = name;
};

std::vector<Signal> SignalsOf(const NodeLevels& levels) {
  const auto part = [](const std::optional<FilesystemLevel>& disk, Level FilesystemLevel::* member) {
    return disk ? std::optional(*disk.*member) : std::nullopt;
  };
  // Writable layers on the disk of the root folder or of the images are watched with it.
  const auto holds_layers = [&](const std::optional<FilesystemLevel>& disk) {
    return disk && levels.containerfs && IsSameFilesystem(*disk, *levels.containerfs);
  };
  const auto third_disk =
      holds_layers(levels.nodefs) || holds_layers(levels.imagefs) ? std::nullopt : levels.containerfs;
  return {{"memory.available", Scarce::kMemory, levels.memory},
          {"allocatableMemory.available", Scarce::kMemory, levels.pods_memory, "memory.available"},
          {"nodefs.available", Scarce::kDisk, part(levels.nodefs, &FilesystemLevel::bytes)},
          {"nodefs.inodesFree", Scarce::kInodes, part(levels.nodefs, &FilesystemLevel::inodes)},
          {"imagefs.available", Scarce::kDisk, part(levels.imagefs, &FilesystemLevel::bytes)},
          {"imagefs.inodesFree", Scarce::kInodes, part(levels.imagefs, &FilesystemLevel::inodes)},
          {"containerfs.available", Scarce::kDisk, part(third_disk, &FilesystemLevel::bytes), "imagefs.available"},
          {"containerfs.inodesFree", Scarce::kInodes, part(third_disk, &FilesystemLevel::inodes), "imagefs.inodesFree"},
          {"pid.available", Scarce::kPids, levels.pids}};
}

template <class Map>
typename Map::mapped_type ValueOrZero(const Map& map, const auto& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type() : found->second;
}

std::string AmountText(Scarce scarce, int64_t amount) {
  const bool bytes = scarce == Scarce::kMemory || scarce == Scarce::kDisk;
  return Quantity::Of(amount, bytes ? Quantity::Format::kBinary : Quantity::Format::kDecimal).String();
}

}  // namespace

std::vector<Reading> ReadingsOf(const NodeLevels& levels, const EvictionSettings& settings) {
  std::vector<Reading> readings;
  for (const Signal& signal : SignalsOf(levels)) {
    if (!signal.level) continue;
    const int64_t threshold = std::max(ValueOrZero(settings.hard, signal.setting).Of(signal.level->capacity),
                                       ValueOrZero(settings.soft, signal.setting).Of(signal.level->capacity));
    if (threshold > 0 && signal.level->capacity > 0)
      readings.push_back({signal.name, signal.scarce, *signal.level, threshold});
  }
  return readings;
}

Duration PauseAfter(const std::vector<Reading>& readings) {
  Duration pause = kLongestPause;
  for (const Reading& reading : readings) {
    if (reading.Headroom() < 0) return kLongestPause;
    if (reading.scarce != Scarce::kMemory && reading.scarce != Scarce::kDisk) continue;
    pause = std::min<Duration>(pause, Seconds(reading.Headroom() / kFastBytesASecond));
  }
  return std::max(pause, kShortestPause);
}

std::vector<Breach> PressureTracker::Observe(const NodeLevels& levels, TimePoint now) {
  last_observed_ = now;
  std::vector<Breach> breaches;
  for (const Signal& signal : SignalsOf(levels)) {
    // Some filesystems have no limit on inodes, and report 0 of 0.
    if (!signal.level || signal.level->capacity == 0) continue;
    const auto [available, capacity, cache] = *signal.level;
    for (const bool hard : {true, false}) {
      const int64_t threshold = ValueOrZero(hard ? settings_.hard : settings_.soft, signal.setting).Of(capacity);
      const std::pair key(signal.name, hard);
      const bool reclaiming = ValueOrZero(episodes_, key).acted_on;
      const int64_t margin = reclaiming ? ValueOrZero(settings_.minimum_reclaim, signal.setting).Of(capacity) : 0;
      if (available - margin >= threshold) {
        episodes_.erase(key);
        continue;
      }
      last_met_[signal.scarce] = now;
      Episode& episode = episodes_.try_emplace(key, Episode{now}).first->second;
      episode.acted_on = hard || now - episode.since >= ValueOrZero(settings_.soft_grace, signal.setting);
      if (episode.acted_on) breaches.push_back({signal.name, signal.scarce, hard, threshold, available});
    }
  }
  return breaches;
}

NodePressure PressureTracker::Pressure(TimePoint now) const {
  const auto holds = [&](Scarce scarce) {
    const auto met = last_met_.find(scarce);
    return met != last_met_.end() &&
           (met->second == last_observed_ || now - met->second < settings_.pressure_transition);
  };
  return {.memory = holds(Scarce::kMemory),
          .disk = holds(Scarce::kDisk) || holds(Scarce::kInodes),
          .pids = holds(Scarce::kPids)};
}

bool IsSparedFromEviction(const Pod& pod) { return PriorityOf(pod) >= kSystemPriority; }

int64_t RequestOf(Scarce scarce, const Pod& pod) { return AmountOf(TotalRequests(pod.spec), Name(scarce)).Value(); }

void RankForEviction(Scarce scarce, std::vector<Consumer>& consumers) {
  std::ranges::sort(consumers, {}, [&](const Consumer& consumer) {
    const int64_t excess = consumer.usage.value_or(0) - RequestOf(scarce, *consumer.pod);
    const bool within_request = scarce != Scarce::kPids && consumer.usage && excess <= 0;
    return std::tuple(within_request, consumer.pod->spec.priority.value_or(0), consumer.usage.has_value(), -excess,
                      consumer.pod->uid);
  });
}

std::string_view Name(Scarce scarce) {
  constexpr std::string_view kNames[] = {"memory", "ephemeral-storage", "inodes", "pids"};
  return kNames[static_cast<size_t>(scarce)];
}

std::string EvictionMessage(const Breach& breach, const Consumer& consumer) {
  const Scarce scarce = breach.scarce;
  std::string message =
      fmt::format("The node was low on resource: {}. Threshold quantity: {}, available: {}. ", Name(scarce),
                  AmountText(scarce, breach.threshold), AmountText(scarce, breach.available));
  if (consumer.added_on_host > 0) {
    message += fmt::format("Pod had added {} to its host paths, which are left as they are. ",
                           AmountText(scarce, consumer.added_on_host));
  }
  if (!consumer.usage) return message;
  return message + fmt::format("Pod was using {}, request is {}. ", AmountText(scarce, *consumer.usage),
                               AmountText(scarce, RequestOf(scarce, *consumer.pod)));
}

}  // namespace podloop
