#include "agent/node/runtime_owner.h"

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/loop/async.h"

namespace podloop {
namespace {

std::string PodFolderIn(const std::string& root, const PodUid& uid) { return root + "/pods/" + uid.value; }

std::string RootFolderIn(const std::vector<cri::Mount>& mounts, const PodUid& uid) {
  const std::string below_root = PodFolderIn("", uid) + "/";
  for (const cri::Mount& mount : mounts) {
    const size_t at = mount.host_path.find(below_root);
    if (at != std::string::npos) return mount.host_path.substr(0, at);
  }
  return "";
}

}  // namespace

Task<Result<std::string>> OtherOwnerOfPods(Loop& loop, Runtime& runtime, std::string root) {
  const auto listed = co_await runtime.ListContainers({});
  if (!listed) co_return listed.error();
  std::map<PodUid, ContainerId> pods;
  for (const cri::ContainerEntry& entry : *listed) {
    if (!entry.pod.empty()) pods.emplace(entry.pod, entry.id);
  }
  if (pods.empty()) co_return "";
  auto look_for_own = [root, pods] {
    return std::ranges::any_of(pods, [&](const auto& pod) { return PathExists(PodFolderIn(root, pod.first)); });
  };
  const bool has_own = co_await Offload(loop, std::move(look_for_own));
  if (has_own) co_return "";
  for (const auto& [uid, container] : pods) {
    const auto status = co_await runtime.ContainerStatus(container, /*verbose=*/false);
    if (status.Is(Code::kUnavailable)) co_return status.error();
    std::string theirs = status ? RootFolderIn(status->mounts, uid) : "";
    if (theirs.empty()) continue;
    const bool there = co_await Offload(loop, [folder = PodFolderIn(theirs, uid)] { return PathExists(folder); });
    if (there) co_return theirs;
  }
  co_return "";
}

}  // namespace podloop
