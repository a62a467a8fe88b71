#include "runtime/spec/pod_paths.h"

#include <fmt/core.h>

namespace podloop {
namespace {

std::string_view PluginOf(FilesVolume::Kind kind) {
  using enum FilesVolume::Kind;
  return kind == kConfigMap     ? "configmap"
         : kind == kSecret      ? "secret"
         : kind == kDownwardApi ? "downward-api"
                                : "projected";
}

}  // namespace

std::string StateFolder(const PathSettings& paths) { return paths.root_dir + "/podloop"; }

std::string PodsFolder(const PathSettings& paths) { return paths.root_dir + "/pods"; }

std::string PodFolder(const PathSettings& paths, const PodUid& uid) { return PodsFolder(paths) + "/" + uid.value; }

std::string HostsFile(const PathSettings& paths, const PodUid& uid) { return PodFolder(paths, uid) + "/etc-hosts"; }

std::string TerminationFolder(const PathSettings& paths, const PodUid& uid, std::string_view container) {
  return fmt::format("{}/containers/{}", PodFolder(paths, uid), container);
}

std::string VolumePath(const PathSettings& paths, const PodUid& uid, const Volume& volume) {
  if (const auto* host = std::get_if<HostPathVolume>(&volume.source)) return host->path;
  const auto* files = std::get_if<FilesVolume>(&volume.source);
  if (files == nullptr && !std::holds_alternative<EmptyDirVolume>(volume.source)) return {};
  return fmt::format("{}/volumes/kubernetes.io~{}/{}", PodFolder(paths, uid),
                     files != nullptr ? PluginOf(files->kind) : "empty-dir", volume.name);
}

std::string BidirectionalMarks(const PathSettings& paths, const PodUid& uid) {
  return PodFolder(paths, uid) + "/bidirectional";
}

std::string SubPathTarget(const PathSettings& paths, const PodUid& uid, std::string_view volume,
                          std::string_view container, size_t index) {
  return fmt::format("{}/volume-subpaths/{}/{}/{}", PodFolder(paths, uid), volume, container, index);
}

}  // namespace podloop
