#include "agent/apps/release_gate.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/apps/app_pod.h"
#include "base/net/sha256.h"

namespace podloop::apps {
namespace {

constexpr Duration kGatePeriod = 2s;

Error Concerning(std::string_view subject, const Error& error) {
  return {fmt::format("{}: {}", subject, error.message)};
}

// CheckRoom judges the first two, which old pods may hold. The rest pass by themselves.
bool IsPassing(Reason refusal) {
  return refusal == Reason::kOutOf || refusal == Reason::kNodePorts || refusal == Reason::kTopologyAffinityError ||
         refusal == Reason::kUnexpectedAdmissionError;
}

}  // namespace

ReleaseGate::ReleaseGate(Stage& stage, Subject subject, std::function<void(Clearance)> on_open)
    : stage_(stage),
      subject_(std::move(subject)),
      on_open_(std::move(on_open)),
      images_(stage.parts.loop, stage.parts.host, [this](Cause slow) { Show(std::move(slow.message)); }) {
  tasks_.Spawn(Run());
}

ReleaseGate::~ReleaseGate() {
  tasks_.Cancel();
  for (const PodUid& uid : samples_) stage_.parts.host.forget_pulls(uid);
}

Task<> ReleaseGate::Run() {
  for (Duration pause = 0s;; pause = kGatePeriod) {
    co_await Sleep(stage_.parts.loop, pause);
    Clearance clearance;
    check_refuses_ = false;
    const Status open = co_await Check(clearance);
    if (open) co_return on_open_(std::move(clearance));
    Show(open.error().message, check_refuses_);
  }
}

Task<Status> ReleaseGate::Check(Clearance& clearance) {
  if (Status free = CheckNames(); !free) co_return free;
  for (const Workload& workload : subject_.blueprint->spec().workloads) {
    const Status able = co_await CheckWorkload(workload, clearance);
    if (!able) co_return Concerning(workload.Title(), able.error());
  }
  if (Status fits = CheckRoom(clearance); !fits) co_return fits;
  // Again, since a pull can take long, and a claim must not be taken from another app.
  if (Status free = CheckNames(); !free) co_return free;
  if (Status provided = co_await ProvideClaims(); !provided) co_return provided;
  co_return CheckNames();
}

Status ReleaseGate::CheckNames() {
  Status free = stage_.check_rivals(subject_.app, *subject_.blueprint);
  std::span<const ServicePtr> before;
  if (subject_.whole) before = subject_.whole->spec().services;
  if (free) free = stage_.parts.services.Check(subject_.app, subject_.blueprint->spec().services, before);
  return free.Is(Code::kInvalid) && !stage_.is_any_deleting() ? Refuse(free.error()) : free;
}

// Pods that work are not given up for replicas that would not fit in their place. A first release has none to lose.
Status ReleaseGate::CheckRoom(const Clearance& clearance) {
  if (!subject_.running || !subject_.whole) return {};
  const AppParts& parts = stage_.parts;
  std::vector<PodEdit> removals;
  for (const PodUid& uid : parts.pods.Uids()) {
    const std::optional<PodView> view = parts.pods.Find(uid);
    if (view && view->pod->IsFromApp() && view->pod->origin == subject_.app) removals.push_back({.from = view->pod});
  }
  std::vector<const Workload*> workloads;
  for (const Workload& workload : subject_.blueprint->spec().workloads) {
    if (!workload.job && !clearance.unscheduled.contains(workload.Title())) workloads.push_back(&workload);
  }
  // A workload that gets no new pod keeps its room, and what it lacks already is not the release's doing.
  const auto stays = [this](const Workload* workload) {
    const Workload* before = UnchangedFrom(*workload);
    return before != nullptr && workload->replication.replicas <= before->replication.replicas;
  };
  std::ranges::partition(workloads, stays);
  std::vector<PodEdit> additions;
  std::vector<const Workload*> owners;
  for (const Workload* workload : workloads) {
    const PodPtr sample = SampleOf(*workload);
    for (int i = 0; i < workload->replication.replicas; ++i) {
      auto replica = std::make_shared<Pod>(*sample);
      replica->uid.value += fmt::format("-{}", i);
      additions.push_back({.to = std::move(replica)});
      owners.push_back(workload);
    }
  }
  const Refusals refusals = parts.host.judge_edits(removals, additions);
  for (size_t i = 0; i < refusals.size(); ++i) {
    if (!refusals[i] || stays(owners[i])) continue;
    const Error lack = Concerning(owners[i]->Title(), {refusals[i]->message});
    return stage_.is_any_deleting() ? lack : Refuse(lack);
  }
  return {};
}

// The workload in the running revision, if that has the same pods; else null.
const Workload* ReleaseGate::UnchangedFrom(const Workload& workload) const {
  const Workload* before = subject_.running ? subject_.running->Find(workload.Title()) : nullptr;
  const bool same =
      before != nullptr && subject_.running->VersionOf(*before) == subject_.blueprint->VersionOf(workload);
  return same ? before : nullptr;
}

Error ReleaseGate::Refuse(Error error) {
  check_refuses_ = true;
  return error;
}

Task<Status> ReleaseGate::CheckWorkload(const Workload& workload, Clearance& clearance) {
  const PodPtr pod = SampleOf(workload);
  if (const std::optional<Cause> refusal = stage_.parts.pods.WouldRefuse(*pod);
      refusal && !IsPassing(refusal->reason)) {
    const bool for_others = refusal->reason == Reason::kNodeAffinity || refusal->reason == Reason::kPodOSNotSupported;
    if (workload.kind != WorkloadKind::kDaemonSet || !for_others) co_return Refuse({refusal->message});
    clearance.unscheduled.insert(workload.Title());
    co_return {};
  }
  DataSet data;
  for (const DataName& name : DataNamesOf(pod->spec)) data[name] = subject_.blueprint->FindData(pod->ns, name);
  if (Status found = CheckData(*pod, data); !found) co_return Refuse(found.error());

  const bool unchanged = UnchangedFrom(workload) != nullptr;
  for (ImageUse use : ImagesOf(pod->spec)) {
    // Its pods stay, so a registry that is away need not hold the release up.
    if (unchanged && use.pull_policy == PullPolicy::kAlways) use.pull_policy = PullPolicy::kIfNotPresent;
    const Status present = co_await CheckImage(pod, use, clearance);
    if (!present) co_return Concerning("image " + use.image, present.error());
  }
  Timer slow(stage_.parts.loop, [&] { Show(workload.Title() + ": one of its host paths does not answer"); });
  slow.Start(kGatePeriod);
  co_return co_await stage_.parts.host.check_host_paths(pod);
}

Task<Status> ReleaseGate::CheckImage(PodPtr pod, ImageUse use, Clearance& clearance) {
  const ReleaseHost& host = stage_.parts.host;
  if (const auto restored = subject_.restored_images.find(use.image); restored != subject_.restored_images.end()) {
    const auto then = co_await host.image_id(restored->second);
    const auto now = co_await host.image_id(use.image);
    if (then && use.volume.empty()) {
      clearance.image_ids[use.image] = *then;
      if (!now || *now != *then || use.pull_policy == PullPolicy::kAlways) clearance.pinned_images[use.image] = *then;
      co_return {};
    }
  }
  if (Status present = co_await images_.Check(std::move(pod), use); !present) co_return present;
  const auto id = co_await host.image_id(use.image);
  if (!id) co_return id.error();
  clearance.image_ids[use.image] = *id;
  co_return {};
}

Task<Status> ReleaseGate::ProvideClaims() {
  ClaimStore& claims = stage_.parts.claims;
  const std::vector<ClaimSpec> declared = subject_.blueprint->DeclaredClaims();
  std::set<std::string> borrowed = subject_.blueprint->ClaimsInUse();
  for (const ClaimSpec& claim : declared) borrowed.erase(claim.ns + "/" + claim.name);
  for (const std::string& claim : borrowed) {
    const size_t slash = claim.find('/');
    const auto owner = co_await claims.OwnerOf(claim.substr(0, slash), claim.substr(slash + 1));
    if (owner.Is(Code::kNotFound)) {
      co_return Refuse({fmt::format("there is no PersistentVolumeClaim {}; add it to the app's files", claim)});
    }
    if (!owner) co_return Concerning("PersistentVolumeClaim " + claim, owner.error());
  }
  for (const ClaimSpec& claim : declared) {
    const Status made = co_await claims.Provide(subject_.app, claim);
    if (!made) co_return Concerning(fmt::format("PersistentVolumeClaim {}/{}", claim.ns, claim.name), made.error());
  }
  co_return {};
}

PodPtr ReleaseGate::SampleOf(const Workload& workload) {
  const PodUid uid(Sha256Hex(fmt::format("{} {} {}", subject_.app, subject_.revision, workload.Title())).substr(0, 32));
  samples_.insert(uid);
  PodIdentity identity{.uid = uid, .name = workload.name, .job = workload.job ? workload.name : ""};
  if (workload.kind == WorkloadKind::kStatefulSet || (workload.job && workload.job->indexed)) identity.index = 0;
  return MakeAppPod(workload, identity, stage_.parts.node_name);
}

void ReleaseGate::Show(std::string obstacle, bool refused) {
  if (obstacle_ == obstacle && refused_ == refused) return;
  refused_ = refused;
  obstacle_ = std::move(obstacle);
  stage_.parts.recorder.Send(nullptr, {.kind = Event::Kind::kNormal,
                                       .reason = "ReleaseWaiting",
                                       .message = fmt::format("revision {} waits: {}", subject_.revision, obstacle_),
                                       .app = subject_.app});
  stage_.on_change(subject_.app);
}

}  // namespace podloop::apps
