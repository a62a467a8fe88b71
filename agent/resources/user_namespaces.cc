#include "agent/resources/user_namespaces.h"

#include <unistd.h>

#include <cerrno>
#include <ranges>

#include "base/files.h"
#include "base/log.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop {
namespace {

std::string EncodeIds(const cri::IdRange& ids) {
  json::array mappings;
  mappings.push_back(json::object{{"hostId", ids.first}, {"containerId", 0}, {"length", ids.count}});
  return json::serialize(json::object{{"uidMappings", mappings}, {"gidMappings", mappings}});
}

std::optional<cri::IdRange> DecodeIds(std::string_view text) {
  const Result<json::value> record = ParseJson(text);
  const json::array& mappings = (record ? JsonView(*record)["uidMappings"] : JsonView()).Items();
  if (mappings.size() != 1) return std::nullopt;
  const int64_t first = JsonView(mappings.front())["hostId"].Int();
  const int64_t count = JsonView(mappings.front())["length"].Int();
  if (first <= 0 || count <= 0 || first > UINT32_MAX || count > UINT32_MAX) return std::nullopt;
  return cri::IdRange{static_cast<uint32_t>(first), static_cast<uint32_t>(count)};
}

Status StoreIds(const std::string& path, const cri::IdRange& ids) {
  Status status = MakeFolders(ParentOf(path), 0750);
  if (status) status = WriteFileDurably(path, EncodeIds(ids), 0600);
  return status ? SyncFolder(ParentOf(ParentOf(path))) : status;
}

}  // namespace

UserNamespaces::UserNamespaces(Loop& loop, const PathSettings& paths, const NodeSettings& node, std::string etc)
    : loop_(loop),
      pods_folder_(paths.root_dir + "/pods"),
      etc_(std::move(etc)),
      block_size_(static_cast<uint32_t>(node.ids_per_pod)) {
  const auto names = ListFolder(pods_folder_);
  if (!names) return;
  for (const std::string& name : *names) {
    const PodUid uid(name);
    if (!PathExists(RecordOf(uid))) continue;
    // A block of another size or pool stays its pod's, and is given to no other.
    if (const auto ids = DecodeIds(ReadTrimmed(RecordOf(uid)))) {
      blocks_[uid] = {*ids, /*stored=*/true};
    } else {
      log::Warn("{} is damaged, so that pod's containers are not restarted until it gets a new sandbox", RecordOf(uid));
    }
  }
}

std::string UserNamespaces::RecordOf(const PodUid& uid) const { return pods_folder_ + "/" + uid.value + "/userns"; }

std::vector<PodUid> UserNamespaces::Holders() const {
  const auto holders = std::views::keys(blocks_);
  return {holders.begin(), holders.end()};
}

Task<Status> UserNamespaces::Choose(PodUid uid) {
  const Result<IdPool> pool = co_await Offload(loop_, [etc = etc_, size = block_size_] {
    return PoolOf({ReadTrimmed(etc + "/passwd"), ReadTrimmed(etc + "/subuid"), ReadTrimmed(etc + "/subgid")}, size);
  });
  if (!pool) co_return pool.error();
  std::vector<cri::IdRange> taken;
  taken.reserve(blocks_.size());
  for (const auto& [holder, block] : blocks_) taken.push_back(block.ids);
  // Spread over the pool, so that neither a block whose record is damaged nor one just freed is likely to be next.
  const std::optional<cri::IdRange> ids = FindFreeBlock(*pool, taken, Fingerprint(uid.value));
  if (!ids) co_return Error{"every block of ids is in use"};
  blocks_[uid] = {*ids};
  co_return {};
}

Task<Status> UserNamespaces::Reserve(PodPtr pod, Occasion occasion) {
  const PodUid uid = pod->uid;
  Status status;
  if (!Holds(uid)) {
    if (occasion == Occasion::kLiveSandbox)
      status = Error{RecordOf(uid) + " is missing or damaged; the pod must be restarted"};
    if (status) status = co_await Choose(uid);
  }
  if (status && !blocks_.at(uid).stored) {
    status = co_await Offload(
        loop_, [path = RecordOf(uid), ids = blocks_.at(uid).ids] { return StoreIds(path, ids); }, Lane::kCheckpoint);
    blocks_.at(uid).stored = static_cast<bool>(status);
  }
  if (status) co_return status;
  co_return Error{"cannot give it a user namespace: " + status.error().message, status.error().code,
                  Reason::kFailedCreatePodSandBox};
}

std::optional<cri::IdRange> UserNamespaces::IdsOf(const PodUid& uid) const {
  const auto block = blocks_.find(uid);
  return block == blocks_.end() ? std::nullopt : std::optional(block->second.ids);
}

void UserNamespaces::Edit(const Pod& pod, const Container& /*container*/, cri::ContainerEdits& edits) const {
  edits.user_ids = IdsOf(pod.uid);
}

void UserNamespaces::EditSandbox(const Pod& pod, cri::SandboxConfig& config) const {
  config.security.namespaces.user = IdsOf(pod.uid);
}

// In the lane of the write, so that one that was cancelled cannot land afterwards.
Task<Status> UserNamespaces::Release(PodUid uid) {
  const auto remove = [path = RecordOf(uid)] {
    if (unlink(path.c_str()) == 0) return SyncFolder(ParentOf(path));
    return errno == ENOENT ? Status() : SystemError("remove " + path, errno);
  };
  const Status removed = co_await Offload(loop_, remove, Lane::kCheckpoint);
  if (removed) blocks_.erase(uid);
  co_return removed;
}

}  // namespace podloop
