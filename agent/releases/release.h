#pragma once

#include "agent/releases/data_keeper.h"
#include "agent/releases/gate.h"
#include "agent/releases/history.h"
#include "agent/releases/runtime_clock.h"
#include "agent/releases/trial.h"

namespace podloop {

// Carries out what the ledger decides for one static pod. Its steps never overlap: a change only wakes it.
// "The file" stands for the URL as well.
class Release {
 public:
  struct DataUse {
    std::string ns;
    DataName object;
    std::string release;
    auto operator<=>(const DataUse&) const = default;
  };
  struct Shared {
    ReleaseParts parts;
    std::function<void(Release&)> on_rest;  // It has done all that it can for now.
    std::function<Status(const Pod&)> check_uid;
    RoomQueue room;
    RevisionHistory history{parts.loop, parts.checkpoints};
    RuntimeClock clock{parts.loop, parts.host};
    std::set<DataUse> data_users{};
    uint64_t reverts = 0;
    uint64_t rollbacks = 0;
  };
  using Answer = std::shared_ptr<std::optional<Result<int>>>;

  Release(Shared& shared, std::string name, StoredRelease stored);

  // What the file says; null once no file names the pod.
  void SetWanted(PodPtr pod);
  // Something that the file's pod refers to has changed or appeared.
  void RecheckEdit();
  // The same for any revision.
  void DataChanged();
  // The answer is there when it next rests.
  Answer AskRollback();
  void Wake() { WakeAt(parts().loop.Now()); }

  const std::string& name() const { return name_; }
  const Ledger& ledger() const { return ledger_; }
  const PodPtr& wanted() const { return wanted_; }
  const PodPtr& running() const { return running_; }
  const PodPtr& given() const { return given_; }
  bool IsIdle() const { return steps_.empty(); }
  std::optional<DataPtr> CopyToServe(const Pod& pod, const DataName& object) const;
  // The revision that an instance of `pod` belongs to; 0 if it is not in the history.
  int RevisionOf(const Pod& pod, const ContainerId& instance) const;
  ReleaseState State() const;
  // All but its name.
  ReleaseReport Report() const;

 private:
  ReleaseParts& parts() const { return shared_.parts; }
  Ledger::Plan Plan() const { return ledger_.PlanFor(wanted_->manifest_hash, running_config_); }
  PodVersion VersionOf(const Pod& pod) const;
  PodVersion FileVersion() const;
  void WakeAt(TimePoint due);
  Task<> Drive();
  Task<> Advance(PodPtr wanted);
  void Follow(PodPtr wanted);
  Task<> Retire();

  Task<> Stage(PodPtr pod);
  Task<> Reconfigure();
  Task<bool> IsDueForTrial(PodPtr pod);
  Task<Status> RecordWayBack(PodPtr pod);
  void Archive();
  Task<> Start(PodPtr pod);
  Task<Result<int>> GoBack(PodVersion refused, std::string why, bool automatic);
  Task<Result<PodPtr>> LoadToRunAgain(int number, bool automatic);
  Task<bool> Vacate(PodPtr successor, std::string config);
  void Give(PodPtr pod);
  Task<> RestartIfOwed();

  std::optional<PodView> ViewOnceBegun() const;
  Task<> Judge();
  Task<> Revert(std::string evidence);

  Task<> ReadFiles();
  void ReviewData();
  void ListenFor(const std::string& ns, const std::set<DataName>& objects);

  void Save();
  void SaveFirstIfDue(const PodStatus& status);
  void Record(Event::Kind kind, std::string reason, std::string message);

  Shared& shared_;
  std::string name_;
  Ledger ledger_;
  PodPtr wanted_;
  PodPtr running_;  // The ledger's running revision. After a start it is known before it is given.
  PodPtr given_;    // What the loop has.
  bool unheard_;    // It ran before the agent started, and its source has yet to say whether it wants it.
  std::unique_ptr<Gate> gate_;
  Answer rollback_;
  Trial trial_;
  Subscription clock_watch_;  // During a trial.
  DataKeeper data_;
  std::string file_config_;     // Empty while the file's pod lacks data.
  std::string running_config_;  // DataKeeper::RunningConfig
  bool data_changed_ = true;
  TimePoint reconfigure_at_;
  // The instances that a restart for other data has replaced, and their revision.
  std::set<ContainerId> outgoing_;
  int outgoing_revision_ = 0;
  std::optional<std::pair<int, bool>> archived_;  // The revision whose manifest is stored, and whether it was Ready.
  std::optional<TimePoint> first_save_at_;        // Set while the ledger has never been saved.
  bool woken_ = false;
  Timer wake_;
  TaskGroup steps_;
};

}  // namespace podloop
