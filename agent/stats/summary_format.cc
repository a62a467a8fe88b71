#include "agent/stats/summary_format.h"

#include <algorithm>
#include <memory>

#include "api/pod_facts.h"

namespace podloop {
namespace {

json::object EncodeStalls(const Stalls& stalls) {
  const auto encode = [](const Stalls::Share& share) {
    return json::object{
        {"total", share.microseconds}, {"avg10", share.avg10}, {"avg60", share.avg60}, {"avg300", share.avg300}};
  };
  return {{"full", encode(stalls.full)}, {"some", encode(stalls.some)}};
}

// `memory_limit` is 0 if there is none.
json::object EncodeUsage(const Usage& usage, WallTime started_at, int64_t memory_limit, const CgroupFigures* figures) {
  const std::string time = FormatTime(usage.at);
  json::object encoded{{"startTime", FormatTime(started_at)}};
  json::object cpu{{"time", time}, {"usageCoreNanoSeconds", usage.cpu_nanoseconds}};
  if (usage.cpu_nanocores) cpu["usageNanoCores"] = *usage.cpu_nanocores;
  json::object memory{{"time", time},
                      {"usageBytes", usage.usage_bytes},
                      {"workingSetBytes", usage.working_set_bytes},
                      {"rssBytes", usage.rss_bytes}};
  if (memory_limit > 0)
    memory["availableBytes"] = std::max<int64_t>(memory_limit - static_cast<int64_t>(usage.working_set_bytes), 0);
  if (figures != nullptr) {
    memory["pageFaults"] = figures->usage.page_faults;
    memory["majorPageFaults"] = figures->usage.major_page_faults;
    if (figures->cpu_stalls) cpu["psi"] = EncodeStalls(*figures->cpu_stalls);
    if (figures->memory_stalls) memory["psi"] = EncodeStalls(*figures->memory_stalls);
    if (figures->io_stalls) encoded["io"] = json::object{{"time", time}, {"psi", EncodeStalls(*figures->io_stalls)}};
    json::object swap{{"time", time}, {"swapUsageBytes", figures->swap_bytes}};
    if (const std::optional<uint64_t> limit = figures->swap_limit_bytes)
      swap["swapAvailableBytes"] = *limit - std::min(figures->swap_bytes, *limit);
    encoded["swap"] = std::move(swap);
  }
  encoded["cpu"] = std::move(cpu);
  encoded["memory"] = std::move(memory);
  return encoded;
}

json::object EncodeInterface(const InterfaceTraffic& link) {
  return {{"name", link.name},
          {"rxBytes", link.received.bytes},
          {"rxErrors", link.received.errors},
          {"txBytes", link.sent.bytes},
          {"txErrors", link.sent.errors}};
}

// The figures of eth0 stand at the top, as with the kubelet. Without an eth0, those of `fallback` do.
void AddNetwork(json::object& encoded, const std::vector<InterfaceTraffic>& links, std::string_view fallback,
                WallTime at) {
  if (links.empty()) return;
  auto main = std::ranges::find(links, "eth0", &InterfaceTraffic::name);
  if (main == links.end()) main = std::ranges::find(links, fallback, &InterfaceTraffic::name);
  json::object network = main != links.end() ? EncodeInterface(*main) : json::object{{"name", ""}};
  network["time"] = FormatTime(at);
  json::array& all = network["interfaces"].emplace_array();
  all.reserve(links.size());
  for (const InterfaceTraffic& link : links) all.push_back(EncodeInterface(link));
  encoded["network"] = std::move(network);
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
    if (!disk.lacks_layers) {
      const auto layer = disk.layer_of_instance.find(container.id);
      const TreeUsage used = layer != disk.layer_of_instance.end() ? layer->second : TreeUsage();
      containers[i].get_object()["rootfs"] = EncodeFilesystem(levels.OfLayers(), used, at);
    }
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
  for (const VolumeUsage& usage : disk.written) {
    VolumeUsage timed = usage;
    timed.at = at;
    volumes.push_back(EncodeVolumeUsage(timed, *pod.pod));
  }
  for (const VolumeUsage& usage : disk.driven) volumes.push_back(EncodeVolumeUsage(usage, *pod.pod));
  if (!volumes.empty()) encoded["volume"] = std::move(volumes);
  if (!disk.lacks_layers) encoded["ephemeral-storage"] = EncodeFilesystem(levels.nodefs, disk.total, at);
}

json::object EncodePodUsage(const PodUsage& usage, const Readings& readings) {
  const Pod& pod = *usage.pod;
  json::array containers;
  for (const ContainerUsage& container : usage.containers) {
    const Container* spec = pod.FindContainer(container.name);
    const int64_t limit = spec != nullptr ? AmountOf(spec->resources.limits, "memory").Value() : 0;
    json::object entry =
        EncodeUsage(container.usage, container.started_at, limit, readings.FiguresOf(usage, container));
    entry["name"] = container.name;
    containers.push_back(std::move(entry));
  }
  json::object encoded = EncodeUsage(usage.usage, usage.started_at, AmountOf(TotalLimits(pod.spec), "memory").Value(),
                                     readings.FiguresOf(usage));
  encoded["podRef"] = {{"name", pod.name}, {"namespace", pod.ns}, {"uid", pod.uid.value}};
  encoded["containers"] = std::move(containers);
  if (!readings.storage) return encoded;

  AddPodStorage(encoded, usage, readings.storage->pods.at(pod.uid), readings.storage->levels);
  if (const SurveyedPod* surveyed = readings.survey.Find(pod.uid)) {
    AddNetwork(encoded, readings.survey.NetworkOf(*surveyed),
               pod.spec.host_network ? readings.survey.default_interface : "", usage.usage.at);
    size_t processes = 0;
    for (const SurveyedContainer& container : surveyed->containers) processes += container.processes;
    encoded["process_stats"].emplace_object()["process_count"] = processes;
  }
  return encoded;
}

json::object EncodeRuntimeDisks(const StorageReadings& storage, WallTime at) {
  json::object images = EncodeFilesystem(storage.levels.imagefs, std::nullopt, at);
  images.erase("usedBytes");
  if (storage.image_bytes) images["usedBytes"] = *storage.image_bytes;
  json::object disks{{"imageFs", images}};
  disks["containerFs"] =
      storage.levels.containerfs ? EncodeFilesystem(storage.levels.containerfs, std::nullopt, at) : std::move(images);
  return disks;
}

json::object EncodeNodeUsage(const NodeFacts& node, const Readings& readings) {
  const Survey& survey = readings.survey;
  json::object machine =
      EncodeUsage(readings.usage.usage, survey.booted_at, OrdinaryMemory(node.capacity), readings.FiguresOfNode());
  machine["nodeName"] = node.name;
  json::array system;
  for (const ContainerUsage& usage : readings.usage.system) {
    const auto found = std::ranges::find(survey.system, usage.name, &SystemCgroup::name);
    const CgroupFigures& figures = found->cgroup.figures;
    json::object entry =
        EncodeUsage(usage.usage, usage.started_at, static_cast<int64_t>(figures.memory_limit_bytes), &figures);
    entry["name"] = usage.name;
    system.push_back(std::move(entry));
  }
  if (!system.empty()) machine["systemContainers"] = std::move(system);
  if (!readings.storage) return machine;

  const WallTime at = readings.usage.usage.at;
  AddNetwork(machine, survey.network, survey.default_interface, at);
  machine["fs"] = EncodeFilesystem(readings.storage->levels.nodefs, std::nullopt, at);
  machine["runtime"] = EncodeRuntimeDisks(*readings.storage, at);
  if (const auto& pids = readings.storage->levels.pids) {
    machine["rlimit"] = {
        {"time", FormatTime(at)}, {"maxpid", pids->capacity}, {"curproc", pids->capacity - pids->available}};
  }
  return machine;
}

}  // namespace

Pieces EncodeStatsSummary(const NodeFacts& node, Readings readings) {
  std::string head = R"({"node":)" + json::serialize(EncodeNodeUsage(node, readings)) + R"(,"pods":[)";
  return [head = std::move(head), readings = std::move(readings), next = size_t{0}](std::string& text) mutable {
    if (next == 0) text += head;
    if (next == readings.usage.pods.size()) {
      text += "]}";
      return false;
    }
    if (next > 0) text += ',';
    text += json::serialize(EncodePodUsage(readings.usage.pods[next++], readings));
    return true;
  };
}

}  // namespace podloop
