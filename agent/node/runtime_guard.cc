#include "agent/node/runtime_guard.h"

#include <fmt/core.h>

#include "agent/node/mount_namespace.h"
#include "agent/node/runtime_owner.h"

namespace podloop {
namespace {

Error BelongsTo(const std::string& owner) {
  return {fmt::format("the runtime holds the pods of an agent with --root-dir {0}, which this one would stop. Use that "
                      "folder, or another runtime. To change the folder, disable the agent, reboot so that "
                      "nothing is mounted in {0}, and then move it",
                      owner),
          Code::kAlreadyExists};
}

}  // namespace

RuntimeGuard::RuntimeGuard(Loop& loop, const Settings& settings, std::string socket_path, Hooks hooks)
    : loop_(loop),
      settings_(settings),
      root_(ResolvedPath(settings.paths.root_dir)),
      socket_path_(std::move(socket_path)),
      hooks_(std::move(hooks)),
      lock_(std::make_shared<RuntimeLock>(root_)),
      one_at_a_time_(loop, 1) {}

Status RuntimeGuard::Begin(const std::optional<RuntimePeer>& peer) {
  if (Status taken = lock_->Take(peer ? peer->socket_path : ResolvedPath(socket_path_)); !taken) return taken;
  const std::string owner = lock_->AbsentOwner();
  return owner.empty() ? Status() : BelongsTo(owner);
}

Task<Status> RuntimeGuard::Check(RuntimePeer told) {
  const auto permit = co_await one_at_a_time_.Acquire();
  const RuntimePeer peer =
      co_await Offload(loop_, [told, dialled = socket_path_] { return ResolvePeer(told, dialled); });
  if (Status seen = co_await CheckMounts(peer.pid); !seen) co_return seen;
  co_return co_await CheckOwner(peer.socket_path);
}

Task<Status> RuntimeGuard::CheckMounts(pid_t runtime) {
  const Result<pid_t> target =
      co_await Offload(loop_, [runtime, settings = settings_] { return MountNamespaceToJoin(runtime, settings); });
  if (!target) {
    hooks_.give_up(target.error());
    co_return target.error();
  }
  if (*target == 0) co_return Status();
  hooks_.start_over();
  co_return Error{"it would not see the volumes that podloop mounts"};
}

Task<Status> RuntimeGuard::CheckOwner(std::string socket_path) {
  // The holder of the lock may be the intruder and about to leave, so a refusal only fails this connection.
  Result<std::string> owner = co_await Offload(loop_, [lock = lock_, socket_path]() -> Result<std::string> {
    if (const Status taken = lock->Take(socket_path); !taken) return taken.error();
    return lock->AbsentOwner();
  });
  if (owner && owner->empty() && !is_owner_) {
    const std::unique_ptr<Runtime> runtime = hooks_.open_unguarded();
    owner = co_await OtherOwnerOfPods(loop_, *runtime, root_);
  }
  if (!owner) co_return owner.error();
  if (!owner->empty()) {
    hooks_.give_up(BelongsTo(*owner));
    co_return BelongsTo(*owner);
  }
  is_owner_ = true;
  co_await Offload(loop_, [lock = lock_] { lock->Sign(); });
  co_return Status();
}

}  // namespace podloop
