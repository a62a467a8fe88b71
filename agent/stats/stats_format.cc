#include "agent/stats/stats_format.h"

#include <fmt/core.h>

#include "api/pod_facts.h"
#include "base/metrics.h"

namespace podloop {
namespace {

json::object EncodeUsage(const Usage& usage, WallTime started_at, const ResourceList& limits) {
  const std::string time = FormatTime(usage.at);
  json::object cpu{{"time", time}, {"usageCoreNanoSeconds", usage.cpu_nanoseconds}};
  if (usage.cpu_nanocores) cpu["usageNanoCores"] = *usage.cpu_nanocores;
  json::object memory{{"time", time},
                      {"usageBytes", usage.usage_bytes},
                      {"workingSetBytes", usage.working_set_bytes},
                      {"rssBytes", usage.rss_bytes}};
  if (const int64_t limit = AmountOf(limits, "memory").Value(); limit > 0) {
    memory["availableBytes"] = std::max<int64_t>(limit - static_cast<int64_t>(usage.working_set_bytes), 0);
  }
  return {{"startTime", FormatTime(started_at)}, {"cpu", std::move(cpu)}, {"memory", std::move(memory)}};
}

// `used` is the part of the filesystem that the entry is about; without it, all that is in use.
json::object EncodeFilesystem(const std::optional<FilesystemLevel>& disk, std::optional<TreeUsage> used, WallTime at) {
  json::object encoded{{"time", FormatTime(at)}};
  if (disk) {
    encoded["availableBytes"] = disk->bytes.available;
    encoded["capacityBytes"] = disk->bytes.capacity;
    encoded["inodesFree"] = disk->inodes.available;
    encoded["inodes"] = disk->inodes.capacity;
    if (!used) used = {disk->used_bytes, disk->inodes.capacity - disk->inodes.available};
  }
  if (used) {
    encoded["usedBytes"] = used->bytes;
    encoded["inodesUsed"] = used->inodes;
  }
  return encoded;
}

json::object EncodeVolumeUsage(const VolumeUsage& usage, const Pod& pod) {
  json::object encoded{{"time", FormatTime(usage.at)}, {"name", usage.volume}};
  if (const auto& bytes = usage.bytes)
    encoded.insert(
        {{"availableBytes", bytes->available}, {"capacityBytes", bytes->capacity}, {"usedBytes", bytes->used}});
  if (const auto& inodes = usage.inodes)
    encoded.insert({{"inodesFree", inodes->available}, {"inodes", inodes->capacity}, {"inodesUsed", inodes->used}});
  if (!usage.claim.empty()) encoded["pvcRef"] = {{"name", usage.claim}, {"namespace", pod.ns}};
  return encoded;
}

void AddPodStorage(json::object& encoded, const PodUsage& pod, const PodDisk& disk, const NodeLevels& levels) {
  const WallTime at = pod.usage.at;
  json::array& containers = encoded["containers"].get_array();
  for (size_t i = 0; i < containers.size(); ++i) {
    const ContainerUsage& container = pod.containers[i];
    const TreeUsage layer{static_cast<int64_t>(container.writable_layer_bytes),
                          static_cast<int64_t>(container.writable_layer_inodes)};
    containers[i].get_object()["rootfs"] = EncodeFilesystem(levels.imagefs, layer, at);
    if (const auto logs = disk.logs.find(container.name); logs != disk.logs.end()) {
      containers[i].get_object()["logs"] = EncodeFilesystem(levels.nodefs, logs->second, at);
    }
  }
  json::array volumes;
  for (const Volume& volume : pod.pod->spec.volumes) {
    const auto used = disk.volumes.find(volume.name);
    if (used == disk.volumes.end()) continue;
    const bool in_memory = std::get<EmptyDirVolume>(volume.source).in_memory;
    json::object entry = EncodeFilesystem(in_memory ? std::nullopt : levels.nodefs, used->second, at);
    entry["name"] = volume.name;
    volumes.push_back(std::move(entry));
  }
  for (const VolumeUsage& usage : disk.driven) volumes.push_back(EncodeVolumeUsage(usage, *pod.pod));
  if (!volumes.empty()) encoded["volume"] = std::move(volumes);
  encoded["ephemeral-storage"] = EncodeFilesystem(levels.nodefs, disk.total, at);
}

json::object EncodePodUsage(const PodUsage& usage) {
  const Pod& pod = *usage.pod;
  json::array containers;
  for (const ContainerUsage& container : usage.containers) {
    const Container* spec = pod.FindContainer(container.name);
    json::object entry =
        EncodeUsage(container.usage, container.started_at, spec ? spec->resources.limits : ResourceList());
    entry["name"] = container.name;
    containers.push_back(std::move(entry));
  }
  json::object encoded = EncodeUsage(usage.usage, usage.started_at, TotalLimits(pod.spec));
  encoded["podRef"] = {{"name", pod.name}, {"namespace", pod.ns}, {"uid", pod.uid.value}};
  encoded["containers"] = std::move(containers);
  return encoded;
}

// One family each for the node, the pods and the containers.
void WriteFamilies(MetricsWriter& metrics, const NodeUsage& node, bool cpu) {
  const auto begin = [&](std::string_view level) {
    if (cpu) {
      metrics.Counter(fmt::format("{}_cpu_usage_seconds_total", level), fmt::format("CPU time used by the {}.", level));
    } else {
      metrics.Gauge(fmt::format("{}_memory_working_set_bytes", level), fmt::format("Working set of the {}.", level));
    }
  };
  const auto add = [&](const Usage& usage, MetricsWriter::Labels labels) {
    metrics.Add(cpu ? ToSeconds(Duration(usage.cpu_nanoseconds)) : static_cast<double>(usage.working_set_bytes), labels,
                usage.at);
  };
  begin("node");
  add(node.usage, {});
  begin("pod");
  for (const PodUsage& pod : node.pods) add(pod.usage, {{"namespace", pod.pod->ns}, {"pod", pod.pod->name}});
  begin("container");
  for (const PodUsage& pod : node.pods) {
    for (const ContainerUsage& container : pod.containers) {
      add(container.usage, {{"container", container.name}, {"namespace", pod.pod->ns}, {"pod", pod.pod->name}});
    }
  }
}

}  // namespace

std::string EncodeStatsSummary(const NodeFacts& node, WallTime booted_at, const NodeUsage& usage,
                               const std::optional<StorageReadings>& storage) {
  json::object machine = EncodeUsage(usage.usage, booted_at, node.capacity);
  machine["nodeName"] = node.name;
  if (storage) {
    const WallTime at = usage.usage.at;
    machine["fs"] = EncodeFilesystem(storage->levels.nodefs, std::nullopt, at);
    json::object images = EncodeFilesystem(storage->levels.imagefs, std::nullopt, at);
    images.erase("usedBytes");
    if (storage->image_bytes) images["usedBytes"] = *storage->image_bytes;
    machine["runtime"].emplace_object()["imageFs"] = std::move(images);
    if (const auto& pids = storage->levels.pids) {
      machine["rlimit"] = {
          {"time", FormatTime(at)}, {"maxpid", pids->capacity}, {"curproc", pids->capacity - pids->available}};
    }
  }
  // A pod at a time, since a tree takes many times the memory of its text.
  std::string text = R"({"node":)" + json::serialize(machine) + R"(,"pods":[)";
  std::string_view separator;
  for (const PodUsage& pod : usage.pods) {
    json::object encoded = EncodePodUsage(pod);
    if (storage) AddPodStorage(encoded, pod, storage->pods.at(pod.pod->uid), storage->levels);
    text.append(std::exchange(separator, ",")).append(json::serialize(encoded));
  }
  text += "]}";
  return text;
}

std::string EncodeResourceMetrics(const Result<NodeUsage>& usage) {
  MetricsWriter metrics;
  metrics.Gauge("resource_scrape_error", "1 if the statistics could not be gathered.").Add(usage ? 0 : 1);
  if (!usage) return metrics.Take();
  WriteFamilies(metrics, *usage, true);
  WriteFamilies(metrics, *usage, false);
  metrics.Gauge("container_start_time_seconds", "When the container started, in Unix time.");
  for (const PodUsage& pod : usage->pods) {
    for (const ContainerUsage& container : pod.containers) {
      metrics.Add(ToSeconds(container.started_at.time_since_epoch()),
                  {{"container", container.name}, {"namespace", pod.pod->ns}, {"pod", pod.pod->name}});
    }
  }
  return metrics.Take();
}

}  // namespace podloop
