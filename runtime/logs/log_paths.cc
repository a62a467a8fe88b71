#include "runtime/logs/log_paths.h"

#include <fmt/core.h>

namespace podloop {

std::string PodLogFolder(const PathSettings& paths, const Pod& pod) {
  return fmt::format("{}/{}_{}_{}", paths.pod_logs_dir, pod.ns, pod.name, pod.uid.value);
}

std::string RelativeLogFile(std::string_view container, int attempt) {
  return fmt::format("{}/{}.log", container, attempt);
}

std::string LogFile(const PathSettings& paths, const Pod& pod, std::string_view container, int attempt) {
  return PodLogFolder(paths, pod) + "/" + RelativeLogFile(container, attempt);
}

std::string LogLink(const PathSettings& paths, const Pod& pod, std::string_view container, const ContainerId& id) {
  const std::string name = fmt::format("{}_{}_{}-{}", pod.name, pod.ns, container, id.value);
  return fmt::format("{}/{:.251}.log", paths.container_logs_dir, name);
}

}  // namespace podloop
