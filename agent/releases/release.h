#pragma once

#include "agent/releases/gate.h"
#include "agent/releases/history.h"
#include "agent/releases/trial.h"

namespace podloop {

// Carries out what the ledger decides for one file pod. Its steps never overlap: a change only wakes it.
class Release {
 public:
  struct DataUse {
    std::string ns;
    DataKind kind;
    std::string object;
    std::string release;
    auto operator<=>(const DataUse&) const = default;
  };
  struct Shared {
    ReleaseParts parts;
    std::function<void(Release&)> on_rest;  // It has done all that it can for now.
    std::set<DataUse> data_users{};         // Among the pods that the loop has.
    uint64_t reverts = 0;
    uint64_t rollbacks = 0;
  };
  using Answer = std::shared_ptr<std::optional<Result<int>>>;

  Release(Shared& shared, std::string name, StoredRelease stored);

  // What the file says; null once no file names the pod.
  void SetWanted(PodPtr pod);
  // Something that the file's pod refers to has changed or appeared.
  void RecheckEdit();
  // The same for the pod that the loop has.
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
  ReleaseState State() const;
  ReleaseReport Report() const;

 private:
  ReleaseParts& parts() const { return shared_.parts; }
  void WakeAt(TimePoint due) { wake_.StartNoLaterThan(due); }
  Task<> Drive();
  Task<> Advance(PodPtr wanted);
  void Follow(PodPtr wanted);
  Task<> Retire();
  Task<Status> Archive();
  Task<> Stage(PodPtr wanted);
  Task<> Start(PodPtr pod);
  Task<Result<int>> GoBack(std::string hash, std::string why, bool automatic);
  Task<> Vacate(PodPtr successor);
  void Give(PodPtr pod);

  std::optional<PodView> ViewOnceBegun() const;
  Task<> Judge();
  Task<> Revert(std::string evidence);
  Task<> FollowData(PodPtr pod);

  void Save();
  void SaveFirstIfDue(const PodStatus& status);
  void Record(Event::Kind kind, std::string reason, std::string message);

  Shared& shared_;
  std::string name_;
  Ledger ledger_;
  PodPtr wanted_;
  PodPtr running_;  // The ledger's running revision. After a start it is known before it is given.
  PodPtr given_;    // What the loop has.
  std::unique_ptr<Gate> gate_;
  Answer rollback_;
  Trial trial_;
  std::optional<TimePoint> first_save_at_;  // Set while the ledger has never been saved.
  bool data_changed_ = true;
  bool woken_ = false;
  Timer wake_;
  TaskGroup data_task_;
  TaskGroup steps_;
};

}  // namespace podloop
