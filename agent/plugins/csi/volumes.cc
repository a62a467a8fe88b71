#include "agent/plugins/csi/volumes.h"

#include <fmt/core.h>

#include "base/log.h"

namespace podloop::csi {
namespace {

// The scheduler sees to this too, but not for a pod that names its node, nor after a forced deletion.
bool IsTakenFrom(const Use& use, const VolumeState& volume) {
  const auto has_it = [](const auto& entry) {
    return entry.second.demand == Demand::kWanted || entry.second.presence != Presence::kAbsent;
  };
  return std::ranges::count(use.access_modes, "ReadWriteOncePod") > 0 && !volume.publications.contains(use.target) &&
         std::ranges::any_of(volume.publications, has_it);
}

}  // namespace

Volumes::Volumes(Tools tools) : tools_(std::move(tools)), loop_(tools_.api.loop()), progressed_(loop_) {
  wakes_.push_back(tools_.drivers.OnNews([this](const std::string& driver) {
    for (auto& [id, worker] : workers_) {
      if (id.driver == driver) worker.RetryNow();
    }
  }));
  wakes_.push_back(tools_.attachments.OnAttached([this](const std::string& name) {
    for (auto& [id, worker] : workers_) {
      if (UniqueName(id) == name) worker.RetryNow();
    }
  }));
  tasks_.Spawn(Inherit());
}

Task<> Volumes::Inherit() {
  Result<Findings> found = Error();
  for (LastFailure failure;; co_await Sleep(loop_, 5s)) {
    found = co_await Offload(loop_, [disk = tools_.disk] { return disk->Scan(); });
    if (found) break;
    inherited_ = Reworded(found.error(), "cannot read the records of CSI volumes: " + found.error().message);
    if (failure.IsNews(found.error())) log::Warn("{}; will retry", inherited_.error().message);
  }
  for (const NodeVolume& volume : found->staged) WorkerOf(volume).InheritStaging();
  for (const Findings::FoundTarget& target : found->targets) WorkerOf(target.volume).Inherit(target);
  unreadable_ = found->unreadable;
  for (const auto& [target, in_use] : unreadable_) {
    log::Warn("{} is mounted and has no readable vol_data.json, so no volume leaves the Node's volumesInUse",
              tools_.layout.TargetPath(Mode::kFilesystem, target));
  }
  has_unread_ = found->unread.has_value();
  if (found->unread)
    log::Warn("{}, so no volume leaves the Node's volumesInUse until podloop restarts", found->unread->message);
  std::vector<VolumeId> ids;
  ids.reserve(workers_.size());
  for (const auto& [id, worker] : workers_) ids.push_back(id);
  tools_.attachments.Begin(ids, /*incomplete=*/has_unread_ || !unreadable_.empty());
  for (const VolumeId& id : ids) tasks_.Spawn(Tend(id));
  inherited_ = {};
  progressed_.Notify();
}

Task<Status> Volumes::AwaitInheritance(TimePoint deadline) {
  while (!inherited_ && loop_.Now() < deadline) co_await progressed_.WaitUntil(deadline);
  co_return inherited_;
}

VolumeWorker& Volumes::WorkerOf(const NodeVolume& volume) {
  return workers_.try_emplace(volume.id, tools_, volume, progressed_).first->second;
}

Task<> Volumes::Tend(VolumeId id) {
  co_await workers_.at(id).Run();
  workers_.erase(id);
  tools_.attachments.Drop(id);
}

Status Volumes::CheckNoClash(const Use& use) const {
  for (const auto& [id, worker] : workers_) {
    const VolumeState& other = worker.state();
    if (id == use.volume.id) {
      if (IsTakenFrom(use, other)) return Error{"its access mode is ReadWriteOncePod, and another pod has it"};
      if (other.volume == use.volume) continue;
      return Error{
          "the node has the same volumeHandle through another PersistentVolume, and a block volume cannot be "
          "shared in that way"};
    }
    const bool same_folder = use.volume.mode == Mode::kBlock && other.volume.block_name == use.volume.block_name;
    if (same_folder || other.publications.contains(use.target))
      return Error{fmt::format("another CSI volume named \"{}\" is still in its place", use.target.name)};
  }
  return {};
}

Status Volumes::Want(const UsePtr& use) {
  if (Status free = CheckNoClash(*use); !free) return free;
  const bool is_new = !workers_.contains(use->volume.id);
  VolumeWorker& worker = WorkerOf(use->volume);
  if (unreadable_.contains(use->target) && !worker.state().publications.contains(use->target))
    worker.Inherit({use->volume, use->target, unreadable_.at(use->target)});
  worker.Want(use);
  if (is_new) tasks_.Spawn(Tend(use->volume.id));
  return {};
}

Task<Result<BoundVolume>> Volumes::SetUp(VolumeRequest request) {
  const TimePoint deadline = loop_.Now() + kPatience;
  Result<Use> asked = UseOf(request);
  if (!asked) co_return asked.error();
  const auto use = std::make_shared<const Use>(std::move(*asked));
  Status status = co_await AwaitInheritance(deadline);
  if (status) status = Want(use);
  if (!status) co_return status.error();
  for (;; co_await progressed_.WaitUntil(deadline)) {
    const auto worker = workers_.find(use->volume.id);
    if (worker == workers_.end() || !worker->second.state().publications.contains(use->target))
      co_return Error{"its pod has been released meanwhile"};
    const Publication& publication = worker->second.state().publications.at(use->target);
    if (publication.presence == Presence::kPresent) NoteReadable(use->target);
    if (publication.IsUsable()) {
      BoundVolume bound = request.claim;
      bound.host_path = {tools_.layout.PodPath(use->volume.mode, use->target),
                         use->volume.mode == Mode::kBlock ? HostPathType::kBlockDevice : HostPathType::kDirectory};
      bound.read_only |= use->read_only;
      bound.selinux_relabel = publication.labelled;
      co_return bound;
    }
    if (publication.retry.failure) co_return *publication.retry.failure;
    if (loop_.Now() >= deadline) co_return Error{worker->second.awaited(), Code::kTimeout};
  }
}

std::optional<Volumes::Holdup> Volumes::FindHoldup(const PodUid& uid) const {
  for (const auto& [id, worker] : workers_) {
    for (const auto& [target, publication] : worker.state().publications) {
      if (target.pod != uid || publication.presence == Presence::kAbsent) continue;
      Error error = publication.retry.failure.value_or(Error{worker.awaited(), Code::kTimeout});
      error.message = fmt::format("UnmountVolume.TearDown failed for volume \"{}\" : {}", target.name, error.message);
      return Holdup{std::move(error), publication.retry.failure.has_value()};
    }
  }
  return std::nullopt;
}

Task<Status> Volumes::TearDown(PodUid uid) {
  const TimePoint deadline = loop_.Now() + kPatience;
  if (Status known = co_await AwaitInheritance(deadline); !known) co_return known;
  for (auto& [id, worker] : workers_) worker.Release(uid);
  while (const std::optional<Holdup> holdup = FindHoldup(uid)) {
    if (holdup->has_failed || loop_.Now() >= deadline) co_return holdup->why;
    co_await progressed_.WaitUntil(deadline);
  }
  co_return co_await ForgetUnreadable(uid);
}

// No driver can be asked to unmount these, so it succeeds only once somebody else has.
Task<Status> Volumes::ForgetUnreadable(PodUid uid) {
  for (const auto& entry : std::map(unreadable_)) {
    const Target& target = entry.first;
    if (target.pod != uid) continue;
    const Status forgotten =
        co_await Offload(loop_, [disk = tools_.disk, target] { return disk->ForgetTarget(Mode::kFilesystem, target); });
    if (!forgotten)
      co_return Error{forgotten.error().message + ", and has no vol_data.json to name its driver; unmount it by hand"};
    NoteReadable(target);
  }
  co_return Status();
}

void Volumes::NoteReadable(const Target& target) {
  if (unreadable_.erase(target) > 0 && unreadable_.empty() && !has_unread_) tools_.attachments.NoteComplete();
}

void Volumes::WriteMetrics(MetricsWriter& out) const {
  if (workers_.empty()) return;
  std::map<std::string_view, std::pair<size_t, size_t>> by_driver;
  for (const auto& [id, worker] : workers_) {
    const VolumeState& state = worker.state();
    const auto fails = [](const auto& entry) { return entry.second.retry.failure.has_value(); };
    auto& [sound, failing] = by_driver[id.driver];
    ++(state.unstaging.failure || std::ranges::any_of(state.publications, fails) ? failing : sound);
  }
  out.Gauge("podloop_csi_volumes", "CSI volumes on the node, by whether their last operation failed.");
  for (const auto& [driver, counts] : by_driver) {
    out.Add(counts.first, {{"driver", driver}, {"state", "sound"}});
    out.Add(counts.second, {{"driver", driver}, {"state", "failing"}});
  }
}

}  // namespace podloop::csi
