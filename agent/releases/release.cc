#include "agent/releases/release.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/releases/data_use.h"
#include "api/pod_facts.h"
#include "api/schema/pod_codec.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kQueuePoll = 250ms;
constexpr Duration kReadRetry = 2s;
constexpr Duration kLongestPinCheck = 2s;
constexpr Duration kFirstSaveDelay = 1s;

// For what the loop sends no word of.
Task<> PollUntil(Loop& loop, std::function<bool()> holds) {
  for (Duration pause = 10ms; !holds(); pause = std::min<Duration>(pause * 5 / 4, 1s)) co_await Sleep(loop, pause);
}

bool IsObserved(const std::optional<PodView>& view) { return view && view->stage != PodStage::kObserving; }

bool HasStartedAny(const PodStatus& status) {
  const auto has_started = [](const ContainerStatus& container) {
    return container.last_state || !std::holds_alternative<Waiting>(container.state);
  };
  return std::ranges::any_of(status.init_containers, has_started) ||
         std::ranges::any_of(status.containers, has_started);
}

}  // namespace

Release::Release(Shared& shared, std::string name, StoredRelease stored)
    : shared_(shared),
      name_(std::move(name)),
      ledger_(std::move(stored.ledger)),
      running_(std::move(stored.running)),
      wake_(shared.parts.loop, [this] {
        woken_ = true;
        if (steps_.empty()) steps_.Spawn(Drive());
      }) {}

void Release::SetWanted(PodPtr pod) {
  if (pod == wanted_ && (pod || ledger_.running == 0)) return;
  wanted_ = std::move(pod);
  gate_.reset();
  Wake();
}

void Release::RecheckEdit() {
  if (gate_) gate_->CheckNow();
}

void Release::DataChanged() {
  // The source has seen to the pod that it knows.
  if (given_ == wanted_ && !given_->options.restart_on_config_change) return;
  parts().next.Resync(given_->uid);
  data_changed_ = true;
  Wake();
}

Release::Answer Release::AskRollback() {
  if (!rollback_) rollback_ = std::make_shared<Answer::element_type>();
  Wake();
  return rollback_;
}

Task<> Release::Drive() {
  while (std::exchange(woken_, false)) {
    if (wanted_) {
      co_await Advance(wanted_);
    } else {
      co_await Retire();
    }
  }
  shared_.on_rest(*this);
}

// `wanted_` may change during any wait here; then there is another round.
Task<> Release::Advance(PodPtr wanted) {
  const std::string& hash = wanted->manifest_hash;
  if (ledger_.NoteFile(hash)) Save();
  if (ledger_.PlanFor(hash) == Ledger::Plan::kFollow) Follow(wanted);

  co_await Judge();
  if (const Answer answer = std::exchange(rollback_, nullptr)) {
    *answer = co_await GoBack(hash, "rolled back on request", false);
  }
  if (wanted != wanted_) co_return;

  const Ledger::Plan plan = ledger_.PlanFor(hash);
  if (plan == Ledger::Plan::kStart && CheckUidIsFree(parts().pods, *wanted)) {
    co_await Start(wanted);
  } else if (plan == Ledger::Plan::kStart || plan == Ledger::Plan::kStage) {
    co_await Stage(wanted);
  } else {
    gate_.reset();
    Give(running_);
  }

  if (ledger_.trial_left && !wake_.due()) WakeAt(parts().loop.Now() + kQueuePoll);
  // A pod that is about to be replaced is not restarted first.
  if (given_ && (!gate_ || gate_->IsBlocked()) && data_task_.empty() && std::exchange(data_changed_, false)) {
    if (given_->options.restart_on_config_change) data_task_.Spawn(FollowData(given_));
  }
}

void Release::Follow(PodPtr wanted) {
  // A pod that was taken over from the kubelet comes back under its computed UID when an edit of it is undone.
  if (given_ && given_->uid != wanted->uid && wanted->uid.value == wanted->manifest_hash) {
    running_ = given_;
    ledger_.restored = true;
    Save();
  } else if (std::exchange(running_, wanted)->uid != wanted->uid) {
    Save();
  }
}

Task<> Release::Retire() {
  Give(nullptr);
  if (rollback_) *std::exchange(rollback_, nullptr) = Error{"no file names the pod any more", Code::kInvalid};
  if (!running_) co_return;
  std::ignore = co_await Archive();
  running_.reset();
  ledger_.Retire(parts().loop.WallNow());
  Save();
}

// The ledger's record is about to drop the running revision's manifest, which a rollback may need.
Task<Status> Release::Archive() {
  if (!running_) co_return {};
  const std::string record = ManifestRecord(name_, ledger_.running);
  parts().checkpoints.Save(kManifests, record, StorePod(*running_));
  co_return co_await parts().checkpoints.Flush(kManifests, record);
}

Task<> Release::Stage(PodPtr wanted) {
  if (!gate_) gate_ = std::make_unique<Gate>(parts(), wanted, [this] { Wake(); });
  if (gate_->IsOpen()) {
    co_await Start(wanted);
  } else if (gate_->IsBlocked()) {
    // Not before: after a reboot the old revision would start only to be stopped.
    Give(running_);
  }
}

Task<> Release::Start(PodPtr pod) {
  Checkpoints& checkpoints = parts().checkpoints;
  const bool on_trial = pod->options.revert_after && ledger_.RollbackTarget(pod->manifest_hash) != 0;
  const Status archived = co_await Archive();
  if (pod != wanted_) co_return;
  if (!archived && on_trial && gate_ && gate_->IsOpen()) {
    gate_->Hold({Reason::kStateDiskFailed, "its trial cannot be recorded: " + archived.error().message});
    co_return;
  }
  gate_.reset();
  const bool same_uid = running_ && running_->uid == pod->uid;
  co_await Vacate(pod);
  const std::vector<int> dropped = ledger_.Start(pod->manifest_hash, pod->options.revert_after, parts().loop.WallNow());
  running_ = pod;
  if (ledger_.running == 1) {
    first_save_at_ = TimePoint::max();
    Give(pod);
    co_return;
  }
  Save();
  for (const int number : dropped) checkpoints.Erase(kManifests, ManifestRecord(name_, number));
  if (on_trial || same_uid) std::ignore = co_await checkpoints.Flush(kLedgers, name_);
  Give(pod);
  Record(Event::Kind::kManifest, "ReleaseStarted",
         fmt::format("revision {} starts{}", ledger_.running,
                     on_trial ? ", and is reverted unless Ready within " + FormatDuration(*ledger_.trial_left) : ""));
}

Task<Result<int>> Release::GoBack(std::string hash, std::string why, bool automatic) {
  const int target = ledger_.RollbackTarget(hash);
  if (target == 0) co_return Error{"no other revision of the pod has been Ready", Code::kInvalid};
  if (target == ledger_.running && hash == ledger_.overruled) co_return target;
  PodPtr pod = running_;
  StringMap pins = ledger_.pinned_images;
  if (target != ledger_.running) {
    const auto stored = co_await LoadManifest(parts().checkpoints, name_, target);
    if (stored.Is(Code::kNotFound)) {
      log::Error("{}", stored.error().message);
      ledger_.Find(target)->rejection = stored.error().message;
      Save();
      co_return co_await GoBack(std::move(hash), std::move(why), automatic);
    }
    if (!stored) co_return stored.error();
    if (const Status free = CheckUidIsFree(parts().pods, **stored); !free) co_return free.error();
    Task<StringMap> check = ImagesToPin(parts(), *stored, ledger_.Find(target)->image_ids);
    pins = (co_await WithTimeout(parts().loop, kLongestPinCheck, std::move(check))).value_or(StringMap());
    pod = WithImages(*stored, pins);
    // Only the history needs it, so the revert does not wait for the disk.
    if (running_) parts().checkpoints.Save(kManifests, ManifestRecord(name_, ledger_.running), StorePod(*running_));
    co_await Vacate(pod);
  }
  const std::string text = fmt::format("back to revision {}: {}", target, why);
  ledger_.RollBack(target, std::move(hash), std::move(why), automatic, parts().loop.WallNow());
  ledger_.pinned_images = std::move(pins);
  running_ = pod;
  Save();
  // A failing disk must not keep a bad release running. The trial that it still holds would end the same way.
  const Status stored = co_await parts().checkpoints.Flush(kLedgers, name_);
  Give(pod);
  ++(automatic ? shared_.reverts : shared_.rollbacks);
  Record(automatic ? Event::Kind::kWarning : Event::Kind::kNormal, automatic ? "Reverted" : "RolledBack", text);
  if (stored || automatic) co_return target;
  co_return Error{"the rollback goes ahead, but would not outlast a restart of podloop: " + stored.error().message};
}

// The loop takes a pod with the same UID for an update, in which only a new image restarts a container.
Task<> Release::Vacate(PodPtr successor) {
  data_task_.Cancel();
  const PodUid& uid = successor->uid;
  if (!running_ || running_->uid != uid) co_return;
  if (running_->spec_json == successor->spec_json && running_->options.devices == successor->options.devices) co_return;
  Give(running_);
  co_await PollUntil(parts().loop, [&] { return IsObserved(parts().pods.Find(uid)); });
  Give(nullptr);
  co_await PollUntil(parts().loop, [&] { return !parts().pods.Find(uid); });
}

void Release::Give(PodPtr pod) {
  if (pod == given_) return;
  const PodPtr old = std::exchange(given_, pod);
  if (old) {
    for (const DataRef& ref : DataRefsOf(old->spec)) shared_.data_users.erase({old->ns, ref.kind, ref.name, name_});
  }
  if (pod) {
    for (const DataRef& ref : DataRefsOf(pod->spec)) shared_.data_users.insert({pod->ns, ref.kind, ref.name, name_});
  }
  if (!old || !pod || old->manifest_hash != pod->manifest_hash) {
    trial_ = {};
    data_task_.Cancel();
    data_changed_ = true;
  }
  if (old && (!pod || old->uid != pod->uid)) parts().next.Remove(old->uid);
  if (!pod) return;
  parts().next.Put(pod);
  // A pod that is updated in place may be Ready already.
  if (old && old->uid == pod->uid) WakeAt(parts().loop.Now() + kQueuePoll);
}

// Nothing while the status is unknown, or may be that of an earlier run under the same UID.
std::optional<PodView> Release::ViewOnceBegun() const {
  if (!given_) return std::nullopt;
  std::optional<PodView> view = parts().pods.Find(given_->uid);
  const bool begun = IsObserved(view) && view->wanted && view->status != nullptr && view->stage != PodStage::kQueued &&
                     view->stage != PodStage::kRemoving && view->pod->manifest_hash == given_->manifest_hash;
  return begun ? std::move(view) : std::nullopt;
}

// A trial's clock does not run while the old revision is still stopping.
Task<> Release::Judge() {
  const std::optional<PodView> view = ViewOnceBegun();
  if (!view) co_return;
  const Trial::Finding found =
      trial_.Observe(ledger_, *given_, *view->status, parts().loop.Now(), parts().loop.WallNow());
  if (found.ledger_changed) Save();
  SaveFirstIfDue(*view->status);
  if (found.next_look != TimePoint::max()) WakeAt(found.next_look);
  if (found.outcome == Trial::Outcome::kPassed) {
    Record(Event::Kind::kManifest, "ReleaseReady", fmt::format("revision {} has passed its trial", ledger_.running));
  } else if (found.outcome == Trial::Outcome::kLost) {
    co_await Revert(view->obstacle ? view->obstacle->message : WhyNotReady(*view->status));
  }
}

Task<> Release::Revert(std::string evidence) {
  const std::string why = fmt::format("revision {} was not Ready within {}: {}", ledger_.running,
                                      FormatDuration(given_->options.revert_after.value_or(0s)), evidence);
  const auto back = co_await GoBack(given_->manifest_hash, why, true);
  if (back) {
    Wake();
  } else if (back.Is(Code::kInvalid)) {
    Record(Event::Kind::kWarning, "FailedRevert", why + "; " + back.error().message);
    ledger_.trial_left.reset();
    Save();
  } else {
    WakeAt(parts().loop.Now() + kReadRetry);
  }
}

Task<> Release::FollowData(PodPtr pod) {
  // A restart without something that the pod needs would only take it down.
  if (!co_await CheckData(parts().references, pod)) co_return;
  const std::string config = co_await DataFingerprint(parts().references, pod);
  if (config == ledger_.config) co_return;
  if (!ledger_.config.empty()) {
    co_await PollUntil(parts().loop, [&] { return IsObserved(parts().pods.Find(pod->uid)); });
    if (const auto view = ViewOnceBegun(); view && !IsTerminal(view->status->phase)) {
      const std::string why = "a ConfigMap or Secret that it uses has changed";
      Record(Event::Kind::kNormal, "ConfigChanged", "restarting because " + why);
      if (const Status restarted = co_await parts().pods.Restart(pod->uid, why); !restarted) {
        Record(Event::Kind::kWarning, "FailedRestart", restarted.error().message);
      }
    }
  }
  ledger_.config = config;
  Save();
  Wake();
}

void Release::Save() {
  first_save_at_.reset();
  parts().checkpoints.Save(kLedgers, name_, StoreRelease(ledger_, running_));
}

// Until a container runs there is nothing for the ledger to protect, and most pods are then Ready within a moment.
void Release::SaveFirstIfDue(const PodStatus& status) {
  if (!first_save_at_ || !HasStartedAny(status)) return;
  first_save_at_ = std::min(*first_save_at_, parts().loop.Now() + kFirstSaveDelay);
  if (*first_save_at_ <= parts().loop.Now()) {
    Save();
  } else {
    WakeAt(*first_save_at_);
  }
}

void Release::Record(Event::Kind kind, std::string reason, std::string message) {
  parts().recorder.Send(given_.get(), {kind, std::move(reason), std::move(message)});
}

ReleaseState Release::State() const {
  if (!wanted_) return ReleaseState::kRemoved;
  if (given_ && given_->manifest_hash == wanted_->manifest_hash) return ReleaseState::kCurrent;
  if (given_ && ledger_.overruled == wanted_->manifest_hash) return ReleaseState::kRolledBack;
  return gate_ && !gate_->IsOpen() && gate_->obstacle() ? ReleaseState::kWaiting : ReleaseState::kChecking;
}

ReleaseReport Release::Report() const {
  ReleaseReport report{
      .ns = name_.substr(0, name_.find('/')),
      .name = name_.substr(name_.find('/') + 1),
      .state = State(),
      .wanted = wanted_,
      .running = given_,
      .running_revision = given_ ? ledger_.running : 0,
      .reverts_in = trial_.TimeLeft(ledger_, parts().loop.Now()),
      .revisions = ledger_.revisions,
  };
  if (!wanted_) return report;
  report.rollback_target = ledger_.RollbackTarget(wanted_->manifest_hash);
  report.wanted_revision = report.state == ReleaseState::kCurrent ? ledger_.running : ledger_.NextNumber();
  for (const Revision& revision : ledger_.revisions) {
    const bool rejected = revision.hash == wanted_->manifest_hash && !revision.rejection.empty();
    if (rejected && report.state == ReleaseState::kRolledBack) report.wanted_revision = revision.number;
  }
  if (report.state == ReleaseState::kWaiting) report.waits_for = *gate_->obstacle();
  return report;
}

}  // namespace podloop
