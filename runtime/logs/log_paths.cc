#include "runtime/logs/log_paths.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

namespace podloop {
namespace {

std::string FitName(std::string_view before, std::string_view pod_name, std::string_view after) {
  const size_t room = NAME_MAX - std::min<size_t>(before.size() + after.size(), NAME_MAX);
  // Shippers' patterns take only a valid name.
  const std::string_view cut = pod_name.substr(0, room);
  return fmt::format("{}{}{}", before, cut.substr(0, cut.find_last_not_of("-.") + 1), after);
}

}  // namespace

std::string PodLogFolder(const PathSettings& paths, const Pod& pod) {
  return paths.pod_logs_dir + "/" + FitName(pod.ns + "_", pod.name, "_" + pod.uid.value);
}

std::string RelativeLogFile(std::string_view container, int attempt) {
  return fmt::format("{}/{}.log", container, attempt);
}

std::string LogFile(const PathSettings& paths, const Pod& pod, std::string_view container, int attempt) {
  return PodLogFolder(paths, pod) + "/" + RelativeLogFile(container, attempt);
}

std::string LogLink(const PathSettings& paths, const Pod& pod, std::string_view container, const ContainerId& id) {
  return paths.container_logs_dir + "/" +
         FitName("", pod.name, fmt::format("_{}_{}-{}.log", pod.ns, container, id.value));
}

std::string KubeletsLogLink(const PathSettings& paths, const Pod& pod, std::string_view container,
                            const ContainerId& id) {
  const std::string name = fmt::format("{}_{}_{}-{}", pod.name, pod.ns, container, id.value);
  return fmt::format("{}/{:.251}.log", paths.container_logs_dir, name);
}

}  // namespace podloop
