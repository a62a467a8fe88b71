#include "agent/plugins/csi/operations.h"

#include <fmt/core.h>

namespace podloop::csi {

template <class Work>
auto Operations::OnDisk(Work work, std::string awaited) {
  awaited_ = std::move(awaited);
  return Offload(tools_.api.loop(), [disk = tools_.disk, work = std::move(work)] { return work(*disk); });
}

void Operations::NoteCall(std::string_view method) {
  awaited_ = fmt::format("CSI driver {} has not answered {} yet", state_.volume.id.driver, CallName(method));
}

Task<Result<DriverPtr>> Operations::AwaitDriver() {
  awaited_ = fmt::format("CSI driver {} has not registered yet", state_.volume.id.driver);
  return tools_.drivers.Await(state_.volume.id.driver);
}

Task<Result<Terms>> Operations::AskTerms(DriverPtr driver) {
  NoteCall(kGetCapabilities.path);
  const Result<Capabilities> capabilities = co_await driver->AskCapabilities();
  if (!capabilities) co_return capabilities.error();
  awaited_ = "the API server has not answered yet";
  const Result<DriverSpec> spec = co_await tools_.drivers.AwaitSpec(driver->name());
  if (!spec) co_return spec.error();
  co_return Terms{*spec, *capabilities, publish_context_};
}

Task<Status> Operations::AwaitAttachment(const Publication& publication, Terms& terms) {
  const VolumeId& id = state_.volume.id;
  if (state_.volume.mode == Mode::kInline || !terms.spec.attach_required) co_return Status();
  awaited_ = fmt::format("CSI driver {} has not attached it to this node yet", id.driver);
  const Result<StringMap> context = co_await tools_.attachments.Await(id);
  if (context) {
    publish_context_ = terms.publish_context = *context;
    co_return Status();
  }
  const bool node_is_full = context.Is(Code::kExhausted) && context.error().reason == Reason::kFailedAttachVolume;
  if (node_is_full && terms.spec.recount_period && publication.presence == Presence::kAbsent) {
    // With the limit put right, the pod's successor goes to another node.
    const PodUid uid = publication.use->pod->uid;
    NoteCall(kGetInfo.path);
    co_await tools_.drivers.Recount(id.driver);
    if (publication.demand == Demand::kWanted)
      tools_.fail_pod(uid, {.message = context.error().message, .detail = "VolumeAttachmentLimitExceeded"});
  }
  co_return context.error();
}

Task<Status> Operations::Stage(DriverPtr driver, UsePtr use, Terms terms) {
  const NodeVolume volume = state_.volume;
  if (volume.mode == Mode::kInline || state_.staging == Presence::kPresent) co_return Status();
  const bool stages = terms.capabilities.contains(Capability::kStage);
  awaited_ = "the API server has not answered yet";
  const Result<StringMap> secrets =
      co_await ReadSecret(tools_.api, stages ? use->source.stage_secret : SecretName(), use->pod);
  if (!secrets) co_return secrets.error();
  const Presence before = std::exchange(state_.staging, Presence::kPossible);
  Status recorded = co_await OnDisk([volume](Disk& disk) { return disk.RecordStaging(volume); });
  if (!recorded) co_return recorded;
  if (stages) {
    NoteCall(kStage.path);
    const auto answer =
        co_await driver->Call(kStage, StageRequest(*use, terms, tools_.layout, *secrets), ValuesOf(*secrets));
    if (!answer && before == Presence::kAbsent && IsFinal(answer.failure())) {
      if (co_await OnDisk([volume](Disk& disk) { return disk.ForgetStaging(volume); })) state_.staging = before;
    }
    if (!answer) co_return answer.error();
  }
  state_.staging = Presence::kPresent;
  co_return Status();
}

// Leaves the presence as it was, or kPossible if it was kAbsent and the call may have done something.
Task<Status> Operations::CallPublish(DriverPtr driver, Publication& publication, Terms terms) {
  const UsePtr use = publication.use;
  awaited_ = "the API server has not answered yet";
  const Result<StringMap> secrets = co_await ReadSecret(tools_.api, use->source.publish_secret, use->pod);
  if (!secrets) co_return secrets.error();
  if (use->volume.mode == Mode::kBlock) terms.spec.tokens.clear();
  const Result<Tokens> tokens = co_await FreshTokens(tools_.api, use->pod, terms.spec.tokens, publication.tokens);
  if (!tokens) co_return tokens.error();
  if (terms.spec.republish) publication.tokens = *tokens;

  // With no target the pod has been released at once, and its folder may be gone.
  if (publication.demand != Demand::kWanted) co_return Error{"its pod no longer wants it"};
  const Presence before = publication.presence;
  if (before != Presence::kPresent) {
    publication.presence = Presence::kPossible;
    Status recorded = co_await OnDisk([use](Disk& disk) { return disk.RecordTarget(use->volume, use->target); });
    if (!recorded) co_return recorded;
  }
  std::vector<std::string> hidden = ValuesOf(*secrets);
  hidden.insert(hidden.end(), tokens->values.begin(), tokens->values.end());
  NoteCall(kPublish.path);
  const auto answer = co_await driver->Call(
      kPublish, PublishRequest(*use, terms, tools_.layout, *secrets, tokens->json), std::move(hidden));
  if (answer) co_return Status();
  if (before == Presence::kAbsent && IsFinal(answer.failure())) {
    if (co_await OnDisk([use](Disk& disk) { return disk.ForgetTarget(use->volume.mode, use->target); }))
      publication.presence = before;
  }
  co_return answer.error();
}

Task<Status> Operations::Publish(Publication& publication) {
  const UsePtr use = publication.use;
  const Result<DriverPtr> driver = co_await AwaitDriver();
  if (!driver) co_return driver.error();
  Result<Terms> terms = co_await AskTerms(*driver);
  if (!terms) co_return terms.error();
  Status status = CheckLifecycleMode(*use, terms->spec);
  if (status) status = co_await AwaitAttachment(publication, *terms);
  if (publication.demand != Demand::kWanted) co_return status;
  if (status) status = co_await Stage(*driver, use, *terms);
  if (status) status = co_await CallPublish(*driver, publication, *terms);
  if (!status) co_return status;

  // Ownership is not set twice under a running pod, which may have changed it since.
  const bool in_use = publication.carried_over;
  const auto owner = !in_use && NeedsOwnership(*use, *terms) ? std::optional(use->pod->spec.security) : std::nullopt;
  const Result<bool> labelled =
      co_await OnDisk([use, owner](Disk& disk) { return disk.FinishTarget(use->volume.mode, use->target, owner); },
                      owner ? "its files are still being given to the pod's fsGroup" : "its target does not answer");
  if (!labelled) co_return labelled.error();
  NoteCall(kExpand.path);
  co_await expansion_.GrowIfDue(*driver, use, *terms, in_use);
  publication.labelled = *labelled;
  publication.presence = Presence::kPresent;
  publication.refreshed_at = tools_.api.loop().Now();
  tools_.meter.Track(use);
  co_return Status();
}

Task<Status> Operations::Refresh(Publication& publication) {
  publication.refresh_due = false;
  publication.refreshed_at = tools_.api.loop().Now();
  const DriverPtr driver = tools_.drivers.Find(state_.volume.id.driver);
  if (!driver) co_return Status();
  const Result<Terms> terms = co_await AskTerms(driver);
  if (!terms) co_return terms.error();
  Status status;
  if (terms->spec.republish) status = co_await CallPublish(driver, publication, *terms);
  NoteCall(kExpand.path);
  co_await expansion_.GrowIfDue(driver, publication.use, *terms, /*in_use=*/true);
  co_return status;
}

// A volume that the driver does not know has nothing to undo. If a mount says otherwise, its record cannot be removed.
Task<Status> Operations::Undo(DriverPtr driver, rpc::Method<wire::Undo, rpc::Empty> method, std::string path) {
  NoteCall(method.path);
  const auto answer = co_await driver->Call(method, UndoRequest(state_.volume.id, path));
  co_return answer || answer.Is(Code::kNotFound) ? Status() : answer.error();
}

Task<Status> Operations::Unpublish(Target target, Publication& publication) {
  const Mode mode = state_.volume.mode;
  tools_.meter.Forget(target);
  publication.presence = Presence::kPossible;
  publication.carried_over = false;
  const Result<DriverPtr> driver = co_await AwaitDriver();
  if (!driver) co_return driver.error();
  Status status = co_await OnDisk([mode, target](Disk& disk) { return disk.LetGoOfTarget(mode, target); });
  if (status) status = co_await Undo(*driver, kUnpublish, tools_.layout.TargetPath(mode, target));
  if (!status) co_return status;
  status = co_await OnDisk([mode, target](Disk& disk) { return disk.ForgetTarget(mode, target); });
  if (!status) {
    co_return Reworded(status.error(), fmt::format("CSI driver {} has answered NodeUnpublishVolume, but {}",
                                                   (*driver)->name(), status.error().message));
  }
  publication.presence = Presence::kAbsent;
  co_return Status();
}

Task<Status> Operations::Unstage() {
  const NodeVolume volume = state_.volume;
  const Result<DriverPtr> driver = co_await AwaitDriver();
  if (!driver) co_return driver.error();
  NoteCall(kGetCapabilities.path);
  const Result<Capabilities> capabilities = co_await (*driver)->AskCapabilities();
  if (!capabilities) co_return capabilities.error();
  Status status = co_await OnDisk([volume](Disk& disk) { return disk.CheckUnused(volume); });
  if (!status || !state_.publications.empty()) co_return status;
  state_.staging = Presence::kPossible;
  if (capabilities->contains(Capability::kStage))
    status = co_await Undo(*driver, kUnstage, tools_.layout.StagingPath(volume));
  if (status) status = co_await OnDisk([volume](Disk& disk) { return disk.ForgetStaging(volume); });
  if (status) state_.staging = Presence::kAbsent;
  co_return status;
}

}  // namespace podloop::csi
