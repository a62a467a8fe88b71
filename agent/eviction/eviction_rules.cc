#include "agent/eviction/eviction_rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/pod_facts.h"

namespace podloop {
namespace {

constexpr std::string_view kStorage = "ephemeral-storage";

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
  return {{"memory.available", Scarce::kMemory, levels.memory},
          {"allocatableMemory.available", Scarce::kMemory, levels.pods_memory, "memory.available"},
          {"nodefs.available", Scarce::kDisk, part(levels.nodefs, &FilesystemLevel::bytes)},
          {"nodefs.inodesFree", Scarce::kInodes, part(levels.nodefs, &FilesystemLevel::inodes)},
          {"imagefs.available", Scarce::kDisk, part(levels.imagefs, &FilesystemLevel::bytes)},
          {"imagefs.inodesFree", Scarce::kInodes, part(levels.imagefs, &FilesystemLevel::inodes)},
          {"pid.available", Scarce::kPids, levels.pids}};
}

template <class Map>
typename Map::mapped_type ValueOrZero(const Map& map, const auto& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type() : found->second;
}

int64_t RequestOf(Scarce scarce, const Pod& pod) { return AmountOf(TotalRequests(pod.spec), Name(scarce)).Value(); }

std::string AmountText(Scarce scarce, int64_t amount) {
  const bool bytes = scarce == Scarce::kMemory || scarce == Scarce::kDisk;
  return Quantity::Of(amount, bytes ? Quantity::Format::kBinary : Quantity::Format::kDecimal).String();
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

}  // namespace

std::vector<Breach> PressureTracker::Observe(const NodeLevels& levels, TimePoint now) {
  last_observed_ = now;
  std::vector<Breach> breaches;
  for (const Signal& signal : SignalsOf(levels)) {
    // Some filesystems have no limit on inodes, and report 0 of 0.
    if (!signal.level || signal.level->capacity == 0) continue;
    const auto [available, capacity] = *signal.level;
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

void RankForEviction(Scarce scarce, std::vector<Consumer>& consumers) {
  std::ranges::sort(consumers, {}, [&](const Consumer& consumer) {
    const int64_t excess = consumer.usage.value_or(0) - RequestOf(scarce, *consumer.pod);
    const bool within_request = scarce != Scarce::kPids && consumer.usage && excess <= 0;
    return std::tuple(within_request, consumer.pod->spec.priority.value_or(0), consumer.usage.has_value(), -excess,
                      consumer.pod->uid);
  });
}

std::string_view Name(Scarce scarce) {
  constexpr std::string_view kNames[] = {"memory", kStorage, "inodes", "pids"};
  return kNames[static_cast<size_t>(scarce)];
}

std::string EvictionMessage(const Breach& breach, const Consumer& consumer) {
  const Scarce scarce = breach.scarce;
  std::string message =
      fmt::format("The node was low on resource: {}. Threshold quantity: {}, available: {}. ", Name(scarce),
                  AmountText(scarce, breach.threshold), AmountText(scarce, breach.available));
  if (!consumer.usage) return message;
  return message + fmt::format("Pod was using {}, request is {}. ", AmountText(scarce, *consumer.usage),
                               AmountText(scarce, RequestOf(scarce, *consumer.pod)));
}

bool HasStorageLimit(const PodSpec& spec) {
  return PodStorageLimit(spec) > Quantity() ||
         std::ranges::any_of(spec.volumes, [](const Volume& volume) { return DiskLimitOf(volume) > Quantity(); });
}

std::optional<Overrun> FindOverrun(const PodSpec& spec, const PodDisk& disk) {
  for (const Volume& volume : spec.volumes) {
    const Quantity limit = DiskLimitOf(volume);
    if (!Exceeds(ValueOrZero(disk.volumes, volume.name).bytes, limit)) continue;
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
    const int64_t used = ValueOrZero(disk.layers, container.name).bytes + ValueOrZero(disk.logs, container.name).bytes;
    if (!Exceeds(used, limit)) continue;
    return Overrun{"ephemeralcontainerfs.limit",
                   fmt::format(R"(Container {} exceeded its local ephemeral storage limit "{}". )", container.name,
                               limit.String())};
  }
  return std::nullopt;
}

}  // namespace podloop
