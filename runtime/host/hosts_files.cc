#include "runtime/host/hosts_files.h"

#include "base/log.h"
#include "runtime/host/pod_files.h"

namespace podloop {

void HostsFiles::SetLocalNames(const PodUid& uid, std::vector<HostAlias> names) {
  if (names.empty() && !pods_.contains(uid)) return;
  Names& state = pods_[uid];
  if (state.wanted && *state.wanted == names) return;
  state.wanted = Shared(std::move(names));
  if (!std::exchange(state.writing, true)) tasks_.Spawn(WriteLocalNames(uid));
}

HostsFiles::Lines HostsFiles::Shared(std::vector<HostAlias> names) {
  std::erase_if(in_use_, [](const auto& lines) { return lines.expired(); });
  for (size_t i = in_use_.size(); i-- > 0;) {
    // A job's thread may have let the last one go.
    if (Lines lines = in_use_[i].lock(); lines && *lines == names) return lines;
  }
  Lines lines = std::make_shared<std::vector<HostAlias>>(std::move(names));
  in_use_.emplace_back(lines);
  return lines;
}

std::vector<HostAlias> HostsFiles::LocalNamesOf(const PodUid& uid) const {
  const auto pod = pods_.find(uid);
  return pod != pods_.end() && pod->second.wanted ? *pod->second.wanted : std::vector<HostAlias>();
}

void HostsFiles::FollowNodesFile(PodPtr pod) {
  if (pod->spec.host_network && pods_.contains(pod->uid)) tasks_.Spawn(WriteWhole(std::move(pod)));
}

Task<> HostsFiles::WriteWhole(PodPtr pod) {
  const Status written = co_await jobs_.Run(
      pod->uid, [pod, names = LocalNamesOf(pod->uid), host = host_] { return UpdateHostsFile(*pod, names, *host); });
  if (!written) log::Warn("{}: cannot update its /etc/hosts: {}", pod->FullName(), written.error().message);
}

// Changes that come during a write cause one more write.
Task<> HostsFiles::WriteLocalNames(PodUid uid) {
  constexpr Duration kRetryPause = 2s;
  Lines written;
  bool warned = false;
  for (auto pod = pods_.find(uid); pod != pods_.end(); pod = pods_.find(uid)) {
    pod->second.writing = pod->second.wanted && pod->second.wanted != written;
    if (!pod->second.writing) break;
    written = pod->second.wanted;
    const Status updated =
        co_await jobs_.Run(uid, [uid, written, host = host_] { return UpdateLocalNames(uid, *written, host->paths); });
    if (updated) continue;
    if (!std::exchange(warned, true))
      log::Warn("cannot update the names in a pod's /etc/hosts: {}", updated.error().message);
    written = nullptr;
    co_await Sleep(loop_, kRetryPause);
  }
}

}  // namespace podloop
