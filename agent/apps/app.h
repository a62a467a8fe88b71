#pragma once

#include "agent/apps/plan/plan.h"
#include "agent/apps/publisher.h"
#include "agent/apps/release_gate.h"
#include "api/apps/read_app.h"

namespace podloop::apps {

// Decides one app's state, from what is asked of it and from its plan, and hands each new state to its Publisher.
class App {
 public:
  // What was stored is wanted at once.
  App(Stage& stage, std::string name, StoredApp stored);
  void Start() { tasks_.Spawn(Run()); }

  void Read(AppReading reading);
  void Delete();
  // Something of a pod has changed.
  void Poke();
  // As in AppDirectory.
  Task<Result<int>> Release();
  Task<Result<int>> Rollback();
  Task<Status> SetStopped(bool stopped);

  // What is on disk and has been told.
  const AppState& state() const { return publisher_.state(); }
  const std::map<PodUid, PodPtr>& pods() const { return publisher_.pods(); }
  const Blueprints& blueprints() const { return blueprints_; }
  // Those of `blueprints` that have been let through.
  std::vector<const Blueprint*> ClearedBlueprints() const;
  // Null only for a pod that the app no longer has.
  const Blueprint* BlueprintFor(const PodUid& uid) const;
  // `claim` is namespace/name.
  bool MayUseClaim(const std::string& claim) const;
  bool is_deleting() const { return state_.deleting; }
  bool is_deleted() const { return deleted_; }
  AppReport Report(bool explained) const;

 private:
  Task<> Run();
  Scene Look();
  Task<> NoteFailure(Failure failure);
  Task<> Commit();
  std::set<int> LiveRevisions() const;
  void FollowGate();
  void AddRevision(int number, AppPtr spec);
  void ProposeFolder();
  Task<Status> AwaitCommit();
  void Record(const Note& note);

  Stage& stage_;
  std::string name_;
  AppState state_;
  Blueprints blueprints_;  // For the publisher's state too.
  Publisher publisher_;
  Timings timings_;
  std::map<std::string, Standing> standings_;
  AppReading folder_;
  std::unique_ptr<ReleaseGate> gate_;
  Subscription trial_clock_;
  uint64_t pokes_ = 0;
  uint64_t committed_pokes_ = 0;
  bool deleted_ = false;
  Condition poked_;
  Condition committed_;
  TaskGroup tasks_;
};

using AppsByName = std::map<std::string, std::shared_ptr<App>>;

}  // namespace podloop::apps
