#include "runtime/host/volume_metrics.h"

#include <type_traits>
#include <variant>

namespace podloop {
namespace {

constexpr double kStorageBounds[] = {.1, .25, .5, 1, 2.5, 5, 10, 15, 25, 50, 120, 300, 600};

// The kubelet's name for what serves it. Empty for an image, which the runtime mounts.
std::string_view VolumePluginName(const Volume& volume, const BoundVolume& claim) {
  const auto is = [&]<class Kind>(std::type_identity<Kind>) {
    return std::holds_alternative<Kind>(volume.source) ||
           (claim.persistent && std::holds_alternative<Kind>(claim.persistent->source));
  };
  if (is(std::type_identity<CsiVolume>())) return "kubernetes.io/csi";
  if (is(std::type_identity<NfsVolume>())) return "kubernetes.io/nfs";
  if (claim.persistent) return "kubernetes.io/local-volume";
  if (std::holds_alternative<EmptyDirVolume>(volume.source)) return "kubernetes.io/empty-dir";
  if (std::holds_alternative<HostPathVolume>(volume.source) || std::holds_alternative<ClaimVolume>(volume.source))
    return "kubernetes.io/host-path";
  const auto* files = std::get_if<FilesVolume>(&volume.source);
  if (files == nullptr) return "";
  using enum FilesVolume::Kind;
  return files->kind == kConfigMap     ? "kubernetes.io/configmap"
         : files->kind == kSecret      ? "kubernetes.io/secret"
         : files->kind == kDownwardApi ? "kubernetes.io/downward-api"
                                       : "kubernetes.io/projected";
}

}  // namespace

void VolumeMetrics::Want(const PodUid& uid, const Volume& volume, const BoundVolume& claim) {
  const std::string_view plugin = VolumePluginName(volume, claim);
  if (!plugin.empty()) mounts_[uid].try_emplace(volume.name, Mount{plugin}).first->second.wanted = true;
}

void VolumeMetrics::NoteSetUp(const PodUid& uid, const std::string& volume, bool succeeded, Duration taken) {
  const auto pod = mounts_.find(uid);
  if (pod == mounts_.end() || !pod->second.contains(volume)) return;
  Mount& mount = pod->second.at(volume);
  if (mount.set_up && succeeded) return;
  mount.set_up = mount.set_up || succeeded;
  times_.try_emplace({"volume_mount", mount.plugin, succeeded}, kStorageBounds).first->second.Observe(taken);
}

void VolumeMetrics::NoteTearDown(const PodUid& uid, bool succeeded, Duration taken) {
  const auto pod = mounts_.find(uid);
  if (pod == mounts_.end()) return;
  for (auto& [name, mount] : pod->second) {
    mount.wanted = false;
    if (mount.set_up)
      times_.try_emplace({"volume_unmount", mount.plugin, succeeded}, kStorageBounds).first->second.Observe(taken);
  }
  if (succeeded) mounts_.erase(pod);
}

void VolumeMetrics::Write(MetricsWriter& metrics) const {
  std::map<std::string_view, std::pair<int, int>> counts;
  for (const auto& [uid, volumes] : mounts_) {
    for (const auto& [name, mount] : volumes) {
      counts[mount.plugin].first += mount.wanted ? 1 : 0;
      counts[mount.plugin].second += mount.set_up ? 1 : 0;
    }
  }
  metrics.Gauge("volume_manager_total_volumes", "Pods' volumes that are wanted, and that are set up.");
  for (const auto& [plugin, count] : counts) {
    metrics.Add(count.first, {{"plugin_name", plugin}, {"state", "desired_state_of_world"}});
    metrics.Add(count.second, {{"plugin_name", plugin}, {"state", "actual_state_of_world"}});
  }
  metrics.Histograms("storage_operation_duration_seconds", "Time taken to set a volume up or to tear it down.");
  for (const auto& [key, times] : times_) {
    const auto& [operation, plugin, succeeded] = key;
    metrics.Add(times, {{"migrated", "false"},
                        {"operation_name", operation},
                        {"status", succeeded ? "success" : "fail-unknown"},
                        {"volume_plugin", plugin}});
  }
  metrics.Counter("storage_operation_errors_total", "Failed attempts to set a volume up or to tear it down.");
  for (const auto& [key, times] : times_) {
    const auto& [operation, plugin, succeeded] = key;
    if (!succeeded) metrics.Add(times.count(), {{"operation_name", operation}, {"volume_plugin", plugin}});
  }
}

}  // namespace podloop
