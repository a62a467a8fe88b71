#include "agent/releases/release.h"

#include <fmt/format.h>

#include "base/log.h"

namespace podloop {
namespace {

// For a pod that may take its turn in the loop with no change of status.
constexpr Duration kQueuePoll = 250ms;
constexpr Duration kReadRetry = 2s;
// Objects and a pod that are copied together make one revision.
constexpr Duration kConfigGatherTime = 500ms;

}  // namespace

Release::Release(Shared& shared, std::string name, StoredRelease stored)
    : shared_(shared),
      record_(shared.history, std::move(name), std::move(stored)),
      unheard_(running() != nullptr),
      wake_(shared.parts.loop, [this] {
        woken_ = true;
        if (steps_.empty()) steps_.Spawn(Drive());
      }) {}

void Release::SetWanted(PodPtr pod) {
  if (pod == wanted_ && (pod || ledger().running == 0)) return;
  wanted_ = std::move(pod);
  unheard_ = false;
  data_.MarkStale();
  if (wanted_ && Plan() == Ledger::Plan::kStage) data_.NoteEdit();
  gate_.reset();
  Wake();
}

void Release::RecheckEdit() {
  if (gate_) gate_->CheckNow();
}

void Release::DataChanged() {
  // The source has seen to the pod that it knows.
  if (given() && given() != wanted_) parts().next.Resync(given()->uid);
  data_.MarkStale();
  reconfigure_at_ = parts().loop.Now() + kConfigGatherTime;
  RecheckEdit();
  Wake();
}

Release::Answer Release::AskRollback() {
  if (!rollback_) rollback_ = std::make_shared<Answer::element_type>();
  Wake();
  return rollback_;
}

void Release::WakeAt(TimePoint due) {
  if (due != TimePoint::max()) wake_.StartNoLaterThan(due);
}

Task<> Release::Drive() {
  while (std::exchange(woken_, false)) {
    if (data_.is_stale()) co_await data_.Read(wanted_);
    if (wanted_) {
      co_await Advance(wanted_);
    } else if (!unheard_) {
      co_await Retire();
    }
    ReviewData();
    if (!ledger().trial_left) clock_watch_.reset();
  }
  shared_.on_rest(*this);
}

// `wanted_` may change during any wait here; then there is another round.
Task<> Release::Advance(PodPtr wanted) {
  if (record_.ledger().NoteFile(data_.FileVersion(*wanted), data_.running_config())) record_.Save();
  if (running() && !ledger().restored && running()->manifest_hash == wanted->manifest_hash) FollowFile(wanted);
  ReviewData();

  co_await RestartIfOwed();
  co_await Judge();
  if (wanted != wanted_) co_return;
  if (const Answer answer = std::exchange(rollback_, nullptr)) {
    *answer = co_await GoBack(data_.FileVersion(*wanted), "rolled back on request", /*automatic=*/false);
  }
  if (wanted != wanted_ || data_.is_stale()) co_return;

  const Ledger::Plan plan = Plan();
  if (plan == Ledger::Plan::kStart && shared_.check_uid(*wanted)) {
    co_await Start(wanted);
  } else if (plan == Ledger::Plan::kStart || plan == Ledger::Plan::kStage) {
    co_await Stage(wanted);
  } else if (plan == Ledger::Plan::kReconfigure) {
    co_await Reconfigure();
  } else {
    gate_.reset();
    Give(running());
  }
  const bool trial_is_unwatched =
      ledger().trial_left && (!trial_.HasBegun() || !wake_.due()) && !IsUnderStop(given_.View());
  if (ledger().restart_owed || trial_is_unwatched) WakeAt(parts().loop.Now() + kQueuePoll);
}

// The file holds the running manifest, though perhaps in another place or under another UID.
void Release::FollowFile(PodPtr wanted) {
  // A pod that was taken over from the kubelet comes back under its computed UID when an edit of it is undone.
  const bool keeps_adopted_uid = given() && given()->uid != wanted->uid && wanted->uid.value == wanted->manifest_hash;
  const bool uid_changes = running()->uid != wanted->uid;
  record_.set_running(keeps_adopted_uid ? given() : wanted);
  record_.ledger().restored = keeps_adopted_uid;
  if (keeps_adopted_uid || uid_changes) record_.Save();
}

void Release::ReviewData() {
  const DataKeeper::Finding found = data_.Review(wanted_.get());
  WakeAt(found.next_look);
  if (!found.ledger_changed) return;
  record_.Save();
  if (given()) parts().next.Resync(given()->uid);
}

Task<> Release::Retire() {
  Give(nullptr);
  if (rollback_) *std::exchange(rollback_, nullptr) = Error{"no file names the pod any more", Code::kInvalid};
  if (running()) {
    std::ignore = co_await record_.ArchiveAndFlush();
    record_.set_running(nullptr);
    record_.ledger().Retire(parts().loop.WallNow());
    KeepForReturn(record_.ledger());
    record_.Save();
  }
  data_.Clear();
}

Task<> Release::Stage(PodPtr pod) {
  // What it found may have gone since.
  if (gate_ && (gate_->pod() != pod || (gate_->IsOpen() && !data_.HasAllFor(*pod)))) gate_.reset();
  if (!gate_) {
    const auto on_change = [this] {
      // The gate may have seen data of which no word has come yet.
      if (gate_ && gate_->IsOpen()) data_.MarkStale();
      Wake();
    };
    Gate::Hooks hooks{[this, pod] { return shared_.check_uid(*pod); }, [this, pod] { return RecordWayBack(pod); },
                      on_change};
    gate_ = std::make_unique<Gate>(parts(), shared_.room, PodEdit{running(), pod}, std::move(hooks));
  }
  if (gate_->IsOpen()) {
    co_await Start(pod);
  } else if (gate_->IsBlocked() && running()) {
    // Not before: after a reboot the old revision would start only to be stopped.
    Give(running());
    record_.EnsureMirrored();
  }
}

Task<> Release::Reconfigure() {
  if (parts().loop.Now() < reconfigure_at_) co_return WakeAt(reconfigure_at_);
  const bool in_file = wanted_->manifest_hash == running()->manifest_hash && wanted_->uid == running()->uid;
  co_await Stage(in_file ? wanted_ : running());
}

Task<bool> Release::IsDueForTrial(PodPtr pod) {
  if (const std::optional<PodView> view = given_.View(); view && running()) {
    record_.ledger().Find(ledger().running)->interrupted_server = IsServing(*running(), *view->status);
  }
  if (!pod->options.revert_after) co_return false;
  co_return co_await HasRevertTarget(record_, data_.VersionOf(*pod));
}

// A disk that fails holds back only an edit that counts on a revert.
Task<Status> Release::RecordWayBack(PodPtr pod) {
  if (!running()) co_return {};
  if (record_.IsDeferred() && !ledger().data.empty()) record_.Save();
  const Status stored = co_await record_.ArchiveAndFlush();
  if (stored) co_return stored;
  const bool on_trial = co_await IsDueForTrial(pod);
  co_return on_trial ? stored : Status();
}

Task<> Release::Start(PodPtr pod) {
  const PodPtr wanted = wanted_;
  const bool on_trial = co_await IsDueForTrial(pod);
  const int before = ledger().running;
  const bool may_go = before == 0 || (gate_ && gate_->IsOpen());
  if (wanted != wanted_ || data_.is_stale() || !may_go) co_return;
  const std::unique_ptr<RoomQueue::Ticket> ticket = before != 0 ? gate_->TakeTicket() : nullptr;
  gate_.reset();
  record_.Archive();
  const PodVersion version = data_.VersionOf(*pod);
  const bool same_uid = running() && running()->uid == pod->uid;
  const bool restart_owed = co_await MakeWayFor(pod, version.config);
  const std::optional<Duration> trial = on_trial ? pod->options.revert_after : std::nullopt;
  const std::vector<int> dropped =
      record_.ledger().Start(version, /*from_history=*/pod != wanted, trial, parts().loop.WallNow());
  record_.ledger().restart_owed = restart_owed;
  record_.set_running(pod);
  data_.Begin(before);
  trial_ = {};
  if (ledger().running == 1) {
    record_.DeferFirstSave();
    co_return Give(pod);
  }
  record_.Save();
  for (const int number : dropped) record_.EraseManifest(number);
  if (on_trial || same_uid) std::ignore = co_await record_.Flush();
  if (ticket) {
    co_await ticket->Redeem([&] { Give(pod); });
  } else {
    Give(pod);
  }
  const std::string deadline = trial ? ", and is reverted unless Ready within " + FormatDuration(*trial) : "";
  given_.SendEvent(Event::Kind::kManifest, "ReleaseStarted",
                   fmt::format("revision {} starts{}", ledger().running, deadline));
  if (pod->options.revert_after && !on_trial && ledger().RollbackTarget(version) != 0) {
    given_.SendEvent(Event::Kind::kManifest, "NoTrial",
                     "the last Ready revision is a job, which a revert would run again");
  }
  co_await RestartIfOwed();
}

// True if the containers stay, and are owed a restart because they have read other data than `config`.
Task<bool> Release::MakeWayFor(PodPtr successor, std::string config) {
  if (!running() || running()->uid != successor->uid) co_return false;
  if (running()->spec_json != successor->spec_json || running()->options.devices != successor->options.devices) {
    co_await given_.FreeUid(running());
    co_return false;
  }
  if (ledger().restart_owed) co_return true;
  restarted_revision_ = ledger().running;
  co_return ConfigsDiffer(ledger().RunningVersion().config, config);
}

void Release::Give(PodPtr pod) {
  const PodPtr old = given();
  if (pod == old) return;
  if (!old || !pod || old->manifest_hash != pod->manifest_hash) trial_ = {};
  given_.Give(pod);
  // A pod that is updated in place may be Ready already.
  if (old && pod && old->uid == pod->uid) WakeAt(parts().loop.Now() + kQueuePoll);
}

Task<> Release::RestartIfOwed() {
  const std::optional<PodView> view = ledger().restart_owed ? given_.View() : std::nullopt;
  if (!view) co_return;
  if (IsTerminal(view->status->phase)) {
    // It reads the new data when somebody next runs it.
    record_.ledger().trial_left.reset();
  } else if (!IsUnderStop(view)) {
    co_await given_.RestartForConfig(*view);
  }
  record_.ledger().restart_owed = false;
  record_.Save();
  Wake();
}

Task<> Release::Judge() {
  const std::optional<PodView> view = given_.View();
  if (!view || ledger().restart_owed) co_return;
  const PodStatus& status = *view->status;
  if (IsUnderStop(view)) {
    if (trial_.Suspend(record_.ledger(), *given())) record_.Save();
    clock_watch_.reset();
    co_return WakeAt(record_.SaveFirstIfDue(status, parts().loop.Now()));
  }
  // A trial's clock does not run while the old revision is still stopping.
  if (!trial_.HasBegun() && !status.IsReady() && given_.AwaitsPredecessor(*view)) co_return;
  RuntimeClock& clock = shared_.clock;
  if (ledger().trial_left && !clock_watch_) clock_watch_ = clock.Watch();
  const Trial::Finding found = trial_.Observe(record_.ledger(), *given(), *view, clock.Now(), parts().loop.WallNow());
  const DataKeeper::Finding kept = data_.Observe(*given(), status, found.steady);
  if (found.ledger_changed || (kept.ledger_changed && !record_.IsDeferred())) record_.Save();
  WakeAt(record_.SaveFirstIfDue(status, parts().loop.Now()));
  WakeAt(kept.next_look);
  if (found.next_look != TimePoint::max()) WakeAt(clock.LookAt(found.next_look));
  if (found.outcome == Trial::Outcome::kPassed) {
    given_.SendEvent(Event::Kind::kManifest, "ReleaseReady",
                     fmt::format("revision {} has passed its trial", ledger().running));
  } else if (found.outcome == Trial::Outcome::kLost) {
    co_await Revert(view->obstacle ? view->obstacle->message : WhyNotReady(status));
  }
}

Task<> Release::Revert(std::string evidence) {
  const std::string why = fmt::format("revision {} was not Ready within {}: {}", ledger().running,
                                      FormatDuration(given()->options.revert_after.value_or(0s)), evidence);
  const auto back = co_await GoBack(ledger().RunningVersion(), why, /*automatic=*/true);
  if (back.Is(Code::kInvalid)) {
    given_.SendEvent(Event::Kind::kWarning, "FailedRevert", why + "; " + back.error().message);
    record_.ledger().trial_left.reset();
    record_.Save();
  } else if (!back) {
    WakeAt(parts().loop.Now() + kReadRetry);
  }
}

Task<Result<int>> Release::GoBack(PodVersion refused, std::string why, bool automatic) {
  const int target = ledger().RollbackTarget(refused);
  if (target == 0) co_return Error{"no other revision of the pod has been Ready", Code::kInvalid};
  if (target == ledger().running && State() == ReleaseState::kRolledBack) co_return target;
  RestoredPod restored{running(), ledger().pinned_images};
  bool restart_owed = ledger().restart_owed;
  if (target != ledger().running) {
    const auto loaded = co_await LoadToRunAgain(parts(), record_, shared_.check_uid, target, automatic);
    if (loaded.Is(Code::kNotFound)) {
      log::Error("{}", loaded.error().message);
      record_.ledger().Find(target)->rejection = loaded.error().message;
      record_.Save();
      co_return co_await GoBack(std::move(refused), std::move(why), automatic);
    }
    if (!loaded) co_return loaded.error();
    restored = *loaded;
    // Only the history needs it, so the revert does not wait for the disk.
    record_.Archive();
    restart_owed = co_await MakeWayFor(restored.pod, ledger().Find(target)->config);
    trial_ = {};
  }
  const PodPtr& pod = restored.pod;
  const DataSet files = co_await ReadData(parts().references, pod, DataNamesOf(pod->spec));
  gate_.reset();
  record_.ledger().RollBack(target, std::move(refused), ConfigOf(*pod, files), why, automatic, parts().loop.WallNow());
  record_.ledger().pinned_images = std::move(restored.pinned_images);
  record_.ledger().restart_owed = restart_owed;
  record_.set_running(pod);
  co_await data_.Restore(wanted_);
  record_.Save();
  // A failing disk must not keep a bad release running. The trial that it still holds would end the same way.
  const Status stored = co_await record_.Flush();
  Give(pod);
  Wake();
  ++(automatic ? shared_.reverts : shared_.rollbacks);
  given_.SendEvent(automatic ? Event::Kind::kWarning : Event::Kind::kNormal, automatic ? "Reverted" : "RolledBack",
                   fmt::format("back to revision {}: {}", target, why));
  co_await RestartIfOwed();
  if (stored || automatic) co_return target;
  co_return Error{"the rollback goes ahead, but would not outlast a restart of podloop: " + stored.error().message};
}

ReleaseState Release::State() const {
  if (!wanted_) return ReleaseState::kRemoved;
  if (Plan() != Ledger::Plan::kKeep) {
    const bool waits = gate_ && !gate_->IsOpen() && gate_->obstacle() && !data_.is_stale();
    return waits ? ReleaseState::kWaiting : ReleaseState::kChecking;
  }
  const bool switching = !given() || given()->manifest_hash != running()->manifest_hash || ledger().restart_owed;
  const bool config_unread = data_.is_stale() && running()->options.restart_on_config_change;
  if (switching || config_unread) return ReleaseState::kChecking;
  const bool in_file = running()->manifest_hash == wanted_->manifest_hash && ledger().refused_config.empty();
  return in_file ? ReleaseState::kCurrent : ReleaseState::kRolledBack;
}

ReleaseReport Release::Report() const {
  ReleaseReport report{
      .state = State(),
      .wanted = wanted_,
      .running = given(),
      .running_revision = given() ? ledger().running : 0,
      .reverts_in = trial_.TimeLeft(ledger(), shared_.clock.Now()),
      .revisions = ledger().revisions,
  };
  if (!wanted_) return report;
  report.rollback_target = ledger().RollbackTarget(data_.FileVersion(*wanted_));
  report.wanted_revision = ledger().WantedNumber(report.state, wanted_->manifest_hash);
  if (report.state == ReleaseState::kWaiting) report.waits_for = *gate_->obstacle();
  return report;
}

}  // namespace podloop
