#include "agent/releases/release.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/releases/pinned_images.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kQueuePoll = 250ms;
constexpr Duration kReadRetry = 2s;
constexpr Duration kLongestPinCheck = 2s;
constexpr Duration kFirstSaveDelay = 1s;
// Objects and a pod that are copied together make one revision.
constexpr Duration kConfigGatherTime = 500ms;

// For what the loop sends no word of.
Task<> PollUntil(Loop& loop, std::function<bool()> holds) {
  for (Duration pause = 10ms; !holds(); pause = std::min<Duration>(pause * 5 / 4, 1s)) co_await Sleep(loop, pause);
}

bool IsObserved(const std::optional<PodView>& view) { return view && view->stage != PodStage::kObserving; }

// From the order on, whether or not its containers have ended.
bool IsUnderStop(const std::optional<PodView>& view) {
  return view && view->status != nullptr && view->status->reason == Name(Reason::kStopped);
}

bool HasStartedAny(const PodStatus& status) {
  const auto has_started = [](const ContainerStatus& container) {
    return container.last_state || !std::holds_alternative<Waiting>(container.state);
  };
  return std::ranges::any_of(status.init_containers, has_started) ||
         std::ranges::any_of(status.containers, has_started);
}

bool IsStillStopping(const Instance& instance, const std::set<ContainerId>& outgoing) {
  const bool replaced = instance.notes.stop && instance.notes.stop->cause == StopCause::kReplaced;
  return instance.MayRun() && (replaced || outgoing.contains(instance.id));
}

}  // namespace

Release::Release(Shared& shared, std::string name, StoredRelease stored)
    : shared_(shared),
      name_(std::move(name)),
      ledger_(std::move(stored.ledger)),
      running_(std::move(stored.running)),
      unheard_(running_ != nullptr),
      wake_(shared.parts.loop, [this] {
        woken_ = true;
        if (steps_.empty()) steps_.Spawn(Drive());
      }) {}

void Release::SetWanted(PodPtr pod) {
  if (pod == wanted_ && (pod || ledger_.running == 0)) return;
  wanted_ = std::move(pod);
  unheard_ = false;
  data_changed_ = true;
  if (wanted_ && Plan() == Ledger::Plan::kStage) data_.NoteEdit(parts().loop.Now());
  gate_.reset();
  Wake();
}

void Release::RecheckEdit() {
  if (gate_) gate_->CheckNow();
}

void Release::DataChanged() {
  // The source has seen to the pod that it knows.
  if (given_ && given_ != wanted_) parts().next.Resync(given_->uid);
  data_changed_ = true;
  reconfigure_at_ = parts().loop.Now() + kConfigGatherTime;
  RecheckEdit();
  Wake();
}

Release::Answer Release::AskRollback() {
  if (!rollback_) rollback_ = std::make_shared<Answer::element_type>();
  Wake();
  return rollback_;
}

// Without a config while the pod lacks data, since it has then not begun to read any.
PodVersion Release::VersionOf(const Pod& pod) const {
  const bool known = pod.options.restart_on_config_change && CheckData(pod, data_.files());
  return {pod.manifest_hash, known ? ConfigOf(pod, data_.files()) : ""};
}

PodVersion Release::FileVersion() const {
  const bool runs = running_ && running_->manifest_hash == wanted_->manifest_hash;
  return {wanted_->manifest_hash, runs ? running_config_ : file_config_};
}

void Release::WakeAt(TimePoint due) {
  if (due != TimePoint::max()) wake_.StartNoLaterThan(due);
}

Task<> Release::Drive() {
  while (std::exchange(woken_, false)) {
    if (data_changed_) co_await ReadFiles();
    if (wanted_) {
      co_await Advance(wanted_);
    } else if (!unheard_) {
      co_await Retire();
    }
    ReviewData();
    if (!ledger_.trial_left) clock_watch_.reset();
  }
  shared_.on_rest(*this);
}

// `wanted_` may change during any wait here; then there is another round.
Task<> Release::Advance(PodPtr wanted) {
  if (ledger_.NoteFile(FileVersion(), running_config_)) Save();
  if (running_ && !ledger_.restored && running_->manifest_hash == wanted->manifest_hash) Follow(wanted);
  ReviewData();

  co_await RestartIfOwed();
  co_await Judge();
  if (wanted != wanted_) co_return;
  if (const Answer answer = std::exchange(rollback_, nullptr)) {
    *answer = co_await GoBack(FileVersion(), "rolled back on request", false);
  }
  if (wanted != wanted_ || data_changed_) co_return;

  const Ledger::Plan plan = Plan();
  if (plan == Ledger::Plan::kStart && shared_.check_uid(*wanted)) {
    co_await Start(wanted);
  } else if (plan == Ledger::Plan::kStart || plan == Ledger::Plan::kStage) {
    co_await Stage(wanted);
  } else if (plan == Ledger::Plan::kReconfigure) {
    co_await Reconfigure();
  } else {
    gate_.reset();
    Give(running_);
  }
  const bool trial_is_unwatched = ledger_.trial_left && (!trial_.HasBegun() || !wake_.due());
  if (ledger_.restart_owed || (trial_is_unwatched && !IsUnderStop(ViewOnceBegun())))
    WakeAt(parts().loop.Now() + kQueuePoll);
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
  Archive();
  std::ignore = co_await shared_.history.FlushRevision(name_, ledger_.running);
  ListenFor(running_->ns, {});
  data_ = {};
  data_changed_ = true;
  running_.reset();
  ledger_.Retire(parts().loop.WallNow());
  KeepForReturn(ledger_);
  Save();
}

Task<> Release::Stage(PodPtr pod) {
  // What it found may have gone since.
  if (gate_ && (gate_->pod() != pod || (gate_->IsOpen() && !CheckData(*pod, data_.files())))) gate_.reset();
  if (!gate_) {
    const auto on_change = [this] {
      // The gate may have seen data of which no word has come yet.
      data_changed_ |= gate_ && gate_->IsOpen();
      Wake();
    };
    Gate::Hooks hooks{[this, pod] { return shared_.check_uid(*pod); }, [this, pod] { return RecordWayBack(pod); },
                      on_change};
    gate_ = std::make_unique<Gate>(parts(), shared_.room, PodEdit{running_, pod}, std::move(hooks));
  }
  if (gate_->IsOpen()) {
    co_await Start(pod);
  } else if (gate_->IsBlocked() && running_) {
    // Not before: after a reboot the old revision would start only to be stopped.
    Give(running_);
    // The ledger is now all that knows the running revision, so it is mirrored.
    if (ledger_.generation == 0) {
      ledger_.generation = 1;
      Save();
    }
  }
}

Task<> Release::Reconfigure() {
  if (parts().loop.Now() < reconfigure_at_) {
    WakeAt(reconfigure_at_);
    co_return;
  }
  const bool in_file = wanted_->manifest_hash == running_->manifest_hash && wanted_->uid == running_->uid;
  co_await Stage(in_file ? wanted_ : running_);
}

Task<bool> Release::IsDueForTrial(PodPtr pod) {
  if (const std::optional<PodView> view = ViewOnceBegun(); view && running_) {
    ledger_.Find(ledger_.running)->interrupted_server = IsServing(*running_, *view->status);
  }
  const int target = pod->options.revert_after ? ledger_.RollbackTarget(VersionOf(*pod)) : 0;
  if (target == 0) co_return false;
  const Revision revision = *ledger_.Find(target);
  if (target == ledger_.running) co_return MayRevertTo(revision, *running_);
  const auto stored = co_await shared_.history.LoadManifest(name_, target);
  co_return !stored || MayRevertTo(revision, **stored);
}

Task<Status> Release::RecordWayBack(PodPtr pod) {
  if (!running_) co_return {};
  if (first_save_at_ && !ledger_.data.empty()) Save();
  Archive();
  const Status stored = co_await shared_.history.FlushRevision(name_, ledger_.running);
  if (stored) co_return stored;
  co_return co_await IsDueForTrial(pod) ? stored : Status();
}

// The ledger's record is about to drop the running revision's manifest, which a rollback may need.
void Release::Archive() {
  if (!running_) return;
  const Revision& revision = *ledger_.Find(ledger_.running);
  const std::pair now(revision.number, revision.WasReady());
  if (std::exchange(archived_, now) != now) shared_.history.SaveManifest(name_, revision, *running_);
}

Task<> Release::Start(PodPtr pod) {
  const PodPtr wanted = wanted_;
  const bool on_trial = co_await IsDueForTrial(pod);
  const bool gated = ledger_.running != 0;
  if (wanted != wanted_ || data_changed_ || (gated && !(gate_ && gate_->IsOpen()))) co_return;
  const std::unique_ptr<RoomQueue::Ticket> ticket = gated ? gate_->TakeTicket() : nullptr;
  gate_.reset();
  Archive();
  const PodVersion version = VersionOf(*pod);
  const int before = ledger_.running;
  const bool same_uid = running_ && running_->uid == pod->uid;
  const bool restart_owed = co_await Vacate(pod, version.config);
  const std::vector<int> dropped =
      ledger_.Start(version, /*from_history=*/pod != wanted, on_trial ? pod->options.revert_after : std::nullopt,
                    parts().loop.WallNow());
  ledger_.restart_owed = restart_owed;
  data_.Begin(ledger_, *pod, before);
  running_ = pod;
  running_config_ = version.config;
  trial_ = {};
  if (ledger_.running == 1) {
    first_save_at_ = TimePoint::max();
    Give(pod);
    co_return;
  }
  Save();
  for (const int number : dropped) shared_.history.EraseManifest(name_, number);
  if (on_trial || same_uid) std::ignore = co_await shared_.history.Flush(name_);
  if (ticket) {
    co_await ticket->Redeem([&] { Give(pod); });
  } else {
    Give(pod);
  }
  Record(Event::Kind::kManifest, "ReleaseStarted",
         fmt::format("revision {} starts{}", ledger_.running,
                     on_trial ? ", and is reverted unless Ready within " + FormatDuration(*ledger_.trial_left) : ""));
  if (pod->options.revert_after && !on_trial && ledger_.RollbackTarget(version) != 0) {
    Record(Event::Kind::kManifest, "NoTrial", "the last Ready revision is a job, which a revert would run again");
  }
  co_await RestartIfOwed();
}

Task<Result<int>> Release::GoBack(PodVersion refused, std::string why, bool automatic) {
  const int target = ledger_.RollbackTarget(refused);
  if (target == 0) co_return Error{"no other revision of the pod has been Ready", Code::kInvalid};
  if (target == ledger_.running && State() == ReleaseState::kRolledBack) co_return target;
  PodPtr pod = running_;
  StringMap pins = ledger_.pinned_images;
  bool restart_owed = ledger_.restart_owed;
  if (target != ledger_.running) {
    const auto stored = co_await LoadToRunAgain(target, automatic);
    if (stored.Is(Code::kNotFound)) {
      log::Error("{}", stored.error().message);
      ledger_.Find(target)->rejection = stored.error().message;
      Save();
      co_return co_await GoBack(std::move(refused), std::move(why), automatic);
    }
    if (!stored) co_return stored.error();
    Task<StringMap> check = ImagesToPin(parts(), *stored, ledger_.Find(target)->image_ids);
    pins = (co_await WithTimeout(parts().loop, kLongestPinCheck, std::move(check))).value_or(StringMap());
    pod = WithImages(*stored, pins);
    // Only the history needs it, so the revert does not wait for the disk.
    Archive();
    restart_owed = co_await Vacate(pod, ledger_.Find(target)->config);
    trial_ = {};
  }
  const DataSet files = co_await ReadData(parts().references, pod, DataNamesOf(pod->spec));
  const std::string text = fmt::format("back to revision {}: {}", target, why);
  gate_.reset();
  ledger_.RollBack(target, std::move(refused), ConfigOf(*pod, files), std::move(why), automatic,
                   parts().loop.WallNow());
  ledger_.pinned_images = std::move(pins);
  ledger_.restart_owed = restart_owed;
  running_ = pod;
  co_await ReadFiles();
  data_.Restore(ledger_);
  Save();
  // A failing disk must not keep a bad release running. The trial that it still holds would end the same way.
  const Status stored = co_await shared_.history.Flush(name_);
  Give(pod);
  Wake();
  ++(automatic ? shared_.reverts : shared_.rollbacks);
  Record(automatic ? Event::Kind::kWarning : Event::Kind::kNormal, automatic ? "Reverted" : "RolledBack", text);
  co_await RestartIfOwed();
  if (stored || automatic) co_return target;
  co_return Error{"the rollback goes ahead, but would not outlast a restart of podloop: " + stored.error().message};
}

// kNotFound if its manifest is lost, and kInvalid if it must not or could not start.
Task<Result<PodPtr>> Release::LoadToRunAgain(int number, bool automatic) {
  const auto stored = co_await shared_.history.LoadManifest(name_, number);
  if (!stored) co_return stored;
  const PodPtr& pod = *stored;
  if (automatic && !MayRevertTo(*ledger_.Find(number), *pod)) {
    co_return Error{fmt::format("revision {} is a job, which a revert would run again", number), Code::kInvalid};
  }
  if (const Status free = shared_.check_uid(*pod); !free) co_return free.error();
  DataSet files = co_await ReadData(parts().references, pod, DataNamesOf(pod->spec));
  if (const Status found = CheckData(*pod, WithCopies(std::move(files), ledger_, number)); !found) {
    co_return Error{fmt::format("revision {} could not start: {}; put that back first", number, found.error().message),
                    Code::kInvalid};
  }
  co_return stored;
}

// The loop takes a pod with the same UID for an update, in which only a new image restarts a container. True if the
// containers stay although they have read other data than `config`.
Task<bool> Release::Vacate(PodPtr successor, std::string config) {
  const PodUid& uid = successor->uid;
  if (!running_ || running_->uid != uid) co_return false;
  if (running_->spec_json == successor->spec_json && running_->options.devices == successor->options.devices) {
    if (!ledger_.restart_owed) outgoing_revision_ = ledger_.running;
    const std::string read = ledger_.RunningVersion().config;
    co_return ledger_.restart_owed || (!read.empty() && !config.empty() && read != config);
  }
  Give(running_);
  co_await PollUntil(parts().loop, [&] { return IsObserved(parts().pods.Find(uid)); });
  // A removal would end the stop, and no container stays in any case.
  if (IsUnderStop(parts().pods.Find(uid))) co_return false;
  Give(nullptr);
  co_await PollUntil(parts().loop, [&] { return !parts().pods.Find(uid); });
  co_return false;
}

void Release::Give(PodPtr pod) {
  if (pod == given_) return;
  const PodPtr old = std::exchange(given_, pod);
  if (!old || !pod || old->manifest_hash != pod->manifest_hash) trial_ = {};
  if (old && (!pod || old->uid != pod->uid)) parts().next.Remove(old->uid);
  if (!pod) return;
  parts().next.Put(pod);
  // A pod that is updated in place may be Ready already.
  if (old && old->uid == pod->uid) WakeAt(parts().loop.Now() + kQueuePoll);
}

Task<> Release::RestartIfOwed() {
  const std::optional<PodView> view = ledger_.restart_owed ? ViewOnceBegun() : std::nullopt;
  if (!view) co_return;
  if (IsTerminal(view->status->phase)) {
    // It reads the new data when somebody next runs it.
    ledger_.trial_left.reset();
  } else if (!IsUnderStop(view)) {
    outgoing_.clear();
    for (const Instance& instance : view->observed->instances) outgoing_.insert(instance.id);
    const std::string why = "a ConfigMap or Secret that it uses has changed";
    Record(Event::Kind::kNormal, "ConfigChanged", "restarting because " + why);
    if (const Status restarted = co_await parts().pods.Restart(given_->uid, why); !restarted) {
      Record(Event::Kind::kWarning, "FailedRestart", restarted.error().message);
    }
  }
  ledger_.restart_owed = false;
  Save();
  Wake();
}

// Nothing while the status is unknown, or may be that of an earlier run under the same UID.
std::optional<PodView> Release::ViewOnceBegun() const {
  if (!given_) return std::nullopt;
  std::optional<PodView> view = parts().pods.Find(given_->uid);
  const bool begun = IsObserved(view) && view->wanted && view->status != nullptr &&
                     (view->stage != PodStage::kQueued || view->IsEvicted() || IsUnderStop(view)) &&
                     view->stage != PodStage::kRemoving && view->pod->manifest_hash == given_->manifest_hash;
  return begun ? std::move(view) : std::nullopt;
}

// A trial's clock does not run while the old revision is still stopping.
Task<> Release::Judge() {
  const std::optional<PodView> view = ViewOnceBegun();
  if (!view || ledger_.restart_owed) co_return;
  if (IsUnderStop(view)) {
    if (trial_.Suspend(ledger_, *given_)) Save();
    clock_watch_.reset();
    co_return SaveFirstIfDue(*view->status);
  }
  const auto stopping = [&](const Instance& instance) { return IsStillStopping(instance, outgoing_); };
  if (!trial_.HasBegun() && !view->status->IsReady() && std::ranges::any_of(view->observed->instances, stopping))
    co_return;
  RuntimeClock& clock = shared_.clock;
  if (ledger_.trial_left && !clock_watch_) clock_watch_ = clock.Watch();
  const Trial::Finding found = trial_.Observe(ledger_, *given_, *view, clock.Now(), parts().loop.WallNow());
  const DataKeeper::Finding kept =
      data_.Observe(ledger_, *given_, *view->status, found.steady, running_config_, parts().loop.Now());
  if (found.ledger_changed || (kept.ledger_changed && !first_save_at_)) Save();
  SaveFirstIfDue(*view->status);
  WakeAt(kept.next_look);
  if (found.next_look != TimePoint::max()) WakeAt(clock.LookAt(found.next_look));
  if (found.outcome == Trial::Outcome::kPassed) {
    Record(Event::Kind::kManifest, "ReleaseReady", fmt::format("revision {} has passed its trial", ledger_.running));
  } else if (found.outcome == Trial::Outcome::kLost) {
    co_await Revert(view->obstacle ? view->obstacle->message : WhyNotReady(*view->status));
  }
}

Task<> Release::Revert(std::string evidence) {
  const std::string why = fmt::format("revision {} was not Ready within {}: {}", ledger_.running,
                                      FormatDuration(given_->options.revert_after.value_or(0s)), evidence);
  const auto back = co_await GoBack(ledger_.RunningVersion(), why, true);
  if (back.Is(Code::kInvalid)) {
    Record(Event::Kind::kWarning, "FailedRevert", why + "; " + back.error().message);
    ledger_.trial_left.reset();
    Save();
  } else if (!back) {
    WakeAt(parts().loop.Now() + kReadRetry);
  }
}

Task<> Release::ReadFiles() {
  data_changed_ = false;
  const PodPtr any = wanted_ ? wanted_ : running_;
  if (!any) co_return;
  std::set<DataName> objects = DataNamesOf(any->spec);
  if (running_) objects.merge(DataNamesOf(running_->spec));
  for (const auto& [number, data] : ledger_.data) {
    for (const auto& [object, kept] : data) objects.insert(object);
  }
  ListenFor(any->ns, objects);
  data_.SetFiles(co_await ReadData(parts().references, any, std::move(objects)), parts().loop.Now());
  file_config_ = wanted_ ? VersionOf(*wanted_).config : "";
  running_config_ = running_ ? data_.RunningConfig(ledger_, *running_) : "";
  // A first version starts before its data has come, and then reads that without a restart.
  if (running_config_.empty() || !ledger_.RunningVersion().config.empty() || !CheckData(*running_, data_.files()))
    co_return;
  ledger_.Find(ledger_.running)->config = running_config_;
  data_.Begin(ledger_, *running_, /*before=*/0);
  if (!first_save_at_) Save();
}

void Release::ReviewData() {
  // There is another round, with what the files hold now.
  if (data_changed_) return;
  const auto& is_being_written = parts().host.is_being_written;
  if (wanted_ && is_being_written && is_being_written(*wanted_)) data_.NoteWriting(parts().loop.Now());
  const DataKeeper::Finding found = data_.Review(ledger_, wanted_.get(), parts().loop.Now());
  WakeAt(found.next_look);
  if (!found.ledger_changed) return;
  Save();
  if (given_) parts().next.Resync(given_->uid);
}

void Release::ListenFor(const std::string& ns, const std::set<DataName>& objects) {
  for (const auto& [object, data] : data_.files()) shared_.data_users.erase({ns, object, name_});
  for (const DataName& object : objects) shared_.data_users.insert({ns, object, name_});
}

std::optional<DataPtr> Release::CopyToServe(const Pod& pod, const DataName& object) const {
  if (!running_ || running_->manifest_hash != pod.manifest_hash) return std::nullopt;
  return data_.CopyToServe(ledger_, *running_, wanted_.get(), object, parts().loop.Now());
}

int Release::RevisionOf(const Pod& pod, const ContainerId& instance) const {
  if (outgoing_.contains(instance)) return outgoing_revision_;
  int number = 0;
  for (const Revision& revision : ledger_.revisions) {
    if (revision.hash != pod.manifest_hash) continue;
    number = revision.number;
    if (number == ledger_.running) break;
  }
  return number;
}

void Release::Save() {
  first_save_at_.reset();
  shared_.history.Save(name_, ledger_, running_);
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
  if (Plan() != Ledger::Plan::kKeep) {
    const bool waits = gate_ && !gate_->IsOpen() && gate_->obstacle() && !data_changed_;
    return waits ? ReleaseState::kWaiting : ReleaseState::kChecking;
  }
  const bool config_unread = data_changed_ && running_->options.restart_on_config_change;
  if (!given_ || given_->manifest_hash != running_->manifest_hash || ledger_.restart_owed || config_unread)
    return ReleaseState::kChecking;
  const bool in_file = running_->manifest_hash == wanted_->manifest_hash && ledger_.refused_config.empty();
  return in_file ? ReleaseState::kCurrent : ReleaseState::kRolledBack;
}

ReleaseReport Release::Report() const {
  ReleaseReport report{
      .state = State(),
      .wanted = wanted_,
      .running = given_,
      .running_revision = given_ ? ledger_.running : 0,
      .reverts_in = trial_.TimeLeft(ledger_, shared_.clock.Now()),
      .revisions = ledger_.revisions,
  };
  if (!wanted_) return report;
  report.rollback_target = ledger_.RollbackTarget(FileVersion());
  report.wanted_revision = report.state == ReleaseState::kCurrent ? ledger_.running : ledger_.NextNumber();
  for (const Revision& revision : ledger_.revisions) {
    const bool rejected = revision.hash == wanted_->manifest_hash && !revision.rejection.empty();
    if (rejected && report.state == ReleaseState::kRolledBack) report.wanted_revision = revision.number;
  }
  if (report.state == ReleaseState::kWaiting) report.waits_for = *gate_->obstacle();
  return report;
}

}  // namespace podloop
