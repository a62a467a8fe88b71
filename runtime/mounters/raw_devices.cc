#include "runtime/mounters/raw_devices.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.h"
#include "runtime/mounters/mount_tools.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/block_map.h"
#include "runtime/volumes/mounts.h"

namespace podloop {
namespace {

std::string LinksFolder(const PathSettings& paths, const PodUid& uid) {
  return PodFolder(paths, uid) + "/volumeDevices/kubernetes.io~local-volume";
}

std::string HoldingFile(const PathSettings& paths, const PodUid& uid, std::string_view name) {
  return fmt::format("{}/plugins/kubernetes.io~local-volume/volumeDevices/{}/{}", paths.root_dir, name, uid.value);
}

}  // namespace

Result<std::string> MapLocalDevice(const PathSettings& paths, const PodUid& uid, const std::string& name,
                                   const std::string& device) {
  std::string link = LinksFolder(paths, uid) + "/" + name;
  Status status = EnsureLink(device, link);
  if (status) status = HoldBlockDevice(device, HoldingFile(paths, uid, name));
  if (!status) return status.error();
  return link;
}

Status UnmapLocalDevices(const PathSettings& paths, const PodUid& uid) {
  const Result<std::vector<std::string>> links = PathsIn(LinksFolder(paths, uid));
  if (!links) return links.error();
  for (const std::string& link : *links) {
    const std::string file = HoldingFile(paths, uid, link.substr(link.rfind('/') + 1));
    if (Status released = ReleaseBlockDevice(file); !released) return released;
    // It stays while other pods hold the device.
    rmdir(ParentOf(file).c_str());
    if (unlink(link.c_str()) != 0) return SystemError("remove " + link, errno);
  }
  return {};
}

}  // namespace podloop
