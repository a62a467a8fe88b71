#pragma once

// Where container logs live. Log shippers rely on these being the kubelet's paths. Where a name would be too
// long for the filesystem, the pod's name in it is cut, so that the ids still tell it from all others.

#include <string>

#include "api/pod.h"
#include "api/settings.h"

namespace podloop {

// /var/log/pods/<namespace>_<name>_<uid>
std::string PodLogFolder(const PathSettings& paths, const Pod& pod);
// <container>/<attempt>.log
std::string RelativeLogFile(std::string_view container, int attempt);
std::string LogFile(const PathSettings& paths, const Pod& pod, std::string_view container, int attempt);
// /var/log/containers/<name>_<namespace>_<container>-<id>.log
std::string LogLink(const PathSettings& paths, const Pod& pod, std::string_view container, const ContainerId& id);
// The same as the kubelet makes it, cut at the end.
std::string KubeletsLogLink(const PathSettings& paths, const Pod& pod, std::string_view container,
                            const ContainerId& id);

}  // namespace podloop
