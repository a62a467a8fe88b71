#pragma once

#include <map>

#include "agent/releases/gate.h"
#include "agent/releases/given_pod.h"
#include "agent/releases/release_data.h"
#include "agent/releases/rollback_target.h"
#include "agent/releases/runtime_clock.h"
#include "agent/releases/trial.h"

namespace podloop {

// Carries out what the ledger decides for one static pod. Its steps never overlap: a change only wakes it.
// "The file" stands for the URL as well.
//
//   an edit -> Stage (waits at the Gate) -> Start -> Judge (the Trial) -> GoBack, if it is not Ready in time
class Release {
 public:
  struct Shared {
    ReleaseParts parts;
    std::function<void(Release&)> on_rest;  // It has done all that it can for now.
    UidCheck check_uid;
    RoomQueue room;
    RevisionHistory history{parts.loop, parts.checkpoints};
    RuntimeClock clock{parts.loop, parts.host};
    DataUsers data_users{};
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

  const std::string& name() const { return record_.name(); }
  const Ledger& ledger() const { return record_.ledger(); }
  const PodPtr& wanted() const { return wanted_; }
  const PodPtr& running() const { return record_.running(); }
  const PodPtr& given() const { return given_.pod(); }
  bool IsIdle() const { return steps_.empty(); }
  std::optional<DataPtr> CopyToServe(const Pod& pod, const DataName& object) const {
    return data_.CopyToServe(pod, wanted_.get(), object);
  }
  // The revision that an instance of `pod` belongs to; 0 if it is not in the history.
  int RevisionOf(const Pod& pod, const ContainerId& instance) const {
    return given_.WasRestarted(instance) ? restarted_revision_ : ledger().NumberOf(pod.manifest_hash);
  }
  ReleaseState State() const;
  // All but its name.
  ReleaseReport Report() const;

 private:
  ReleaseParts& parts() const { return shared_.parts; }
  Ledger::Plan Plan() const { return ledger().PlanFor(wanted_->manifest_hash, data_.running_config()); }
  void WakeAt(TimePoint due);
  Task<> Drive();
  Task<> Advance(PodPtr wanted);
  void FollowFile(PodPtr wanted);
  void ReviewData();
  Task<> Retire();

  Task<> Stage(PodPtr pod);
  Task<> Reconfigure();
  Task<bool> IsDueForTrial(PodPtr pod);
  Task<Status> RecordWayBack(PodPtr pod);
  Task<> Start(PodPtr pod);
  Task<bool> MakeWayFor(PodPtr successor, std::string config);
  void Give(PodPtr pod);
  Task<> RestartIfOwed();

  Task<> Judge();
  Task<> Revert(std::string evidence);
  Task<Result<int>> GoBack(PodVersion refused, std::string why, bool automatic);

  Shared& shared_;
  ReleaseRecord record_;
  ReleaseData data_{parts(), shared_.data_users, record_};
  GivenPod given_{parts()};
  PodPtr wanted_;
  bool unheard_;  // It ran before the agent started, and its source has yet to say whether it wants it.
  std::unique_ptr<Gate> gate_;
  TimePoint reconfigure_at_;
  int restarted_revision_ = 0;  // Whose containers the last restart for other data has replaced.
  Trial trial_;
  Subscription clock_watch_;  // During a trial.
  Answer rollback_;
  bool woken_ = false;
  Timer wake_;
  TaskGroup steps_;
};

using ReleasesByName = std::map<std::string, Release>;

}  // namespace podloop
