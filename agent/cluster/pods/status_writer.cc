#include "agent/cluster/pods/status_writer.h"

#include "agent/cluster/pods/status_patch.h"

namespace podloop {
namespace {

// True if there was any.
bool DropResourceHealth(PodStatus& status) {
  bool any = false;
  for (auto* list : {&status.init_containers, &status.containers}) {
    for (ContainerStatus& container : *list) any |= !std::exchange(container.resource_health, {}).empty();
  }
  return any;
}

}  // namespace

StatusWriter::StatusWriter(ApiServer& api, PodSource& source, StatusManager& statuses)
    : api_(api),
      source_(source),
      statuses_(statuses),
      queue_(api, /*writers=*/3, [this](std::string name) { return Write(std::move(name)); }) {
  subscriptions_ = {statuses.OnChange([this](const PodUid& uid) {
                      if (const auto* entry = statuses_.Find(uid)) Consider(entry->pod->FullName());
                    }),
                    source.OnChange([this](const std::string& name) { Consider(name); }), source.OnList([this] {
                      for (const auto& [name, stored] : source_.pods()) Consider(name);
                    })};
}

void StatusWriter::Consider(const std::string& name) {
  if (LocalOf(name) != nullptr) queue_.Add(name);
}

// The pod on this node that the server's object of that name stands for.
const StatusManager::Entry* StatusWriter::LocalOf(const std::string& name) const {
  const ServerPod* stored = source_.Find(name);
  if (stored == nullptr) return nullptr;
  const StatusManager::Entry* local = statuses_.Find(stored->mirror_of.value_or(stored->uid));
  if (local == nullptr || local->pod->IsStatic() != stored->mirror_of.has_value()) return nullptr;
  return local->pod->FullName() == name ? local : nullptr;
}

Task<Status> StatusWriter::Write(std::string name) {
  Status written = co_await Patch(name);
  if (written) written = co_await DeleteIfFinished(name);
  if (written) co_return written;
  co_return Error{"cannot update pod " + name + ": " + written.error().message, written.error().code};
}

Task<Status> StatusWriter::Patch(std::string name) {
  const StatusManager::Entry* local = LocalOf(name);
  if (local == nullptr) co_return Status();
  const ServerPod& stored = *source_.Find(name);
  PodStatus wanted = MergeStatus(stored.status, local->status);
  // The cluster takes a pod's end as leave to give its claims to others.
  if (local->holding && IsTerminal(wanted.phase)) {
    wanted.phase = stored.status.phase;
    wanted.reason = stored.status.reason;
    wanted.message = stored.status.message;
  }
  if (server_drops_health_) DropResourceHealth(wanted);
  if (wanted == stored.status) co_return Status();
  const PodUid uid = stored.uid;
  auto patch = api_.Send("PATCH", stored.path + "/status", StatusPatch(uid, stored.status, wanted));
  const ApiServer::Answer answer = co_await patch;
  if (answer && DropResourceHealth(wanted)) {
    PodStatus kept = DecodePodStatus(JsonView(*answer)["status"]);
    server_drops_health_ = !DropResourceHealth(kept);
  }
  if (answer) source_.TakeStatus(*answer);
  // A refusal is no news if the pod has gone meanwhile.
  const ServerPod* now = source_.Find(name);
  if (answer || answer.Is(Code::kNotFound) || now == nullptr || now->uid != uid) co_return Status();
  co_return answer.error();
}

Task<Status> StatusWriter::DeleteIfFinished(std::string name) {
  const StatusManager::Entry* local = LocalOf(name);
  if (local == nullptr || !local->finished) co_return Status();
  const ServerPod& stored = *source_.Find(name);
  // Controllers must be able to see how it ended before it goes.
  if (stored.mirror_of || !stored.deleting || !IsTerminal(stored.status.phase)) co_return Status();
  co_return co_await source_.Delete(stored);
}

}  // namespace podloop
