#pragma once

#include "agent/apps/plan/plan.h"
#include "agent/apps/release_gate.h"
#include "api/apps/read_app.h"

namespace podloop::apps {

// Carries out one app's plan: it plans, stores the state, and only then tells the Services and the loop.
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
  const AppState& state() const { return shown_; }
  const std::map<PodUid, PodPtr>& pods() const { return pods_; }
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
  void MakePods();
  void FollowGate();
  void AddRevision(int number, AppPtr spec);
  void ProposeFolder();
  Task<Status> AwaitCommit();
  void Record(const Note& note);

  Stage& stage_;
  std::string name_;
  AppState state_;
  AppState shown_;
  Blueprints blueprints_;  // For both.
  Timings timings_;
  std::map<std::string, Standing> standings_;
  std::map<PodUid, PodPtr> pods_;
  std::vector<WantedService> services_;
  AppReading folder_;
  std::unique_ptr<ReleaseGate> gate_;
  Subscription trial_clock_;
  std::string disk_problem_;
  uint64_t pokes_ = 0;
  uint64_t committed_pokes_ = 0;
  bool deleted_ = false;
  Condition poked_;
  Condition committed_;
  TaskGroup tasks_;
};

}  // namespace podloop::apps
