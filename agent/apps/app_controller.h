#pragma once

#include "agent/apps/plan/plan.h"
#include "agent/apps/publisher.h"
#include "agent/apps/release_gate.h"

namespace podloop::apps {

// One app's control loop: it looks at the pods, calls Plan, and hands each new state to its Publisher.
class AppController {
 public:
  // What was stored is wanted at once.
  AppController(Stage& stage, std::string name, StoredApp stored);
  void Start() { tasks_.Spawn(Run()); }

  // The state that is to be published next. Follow a change with Poke or AwaitCommit.
  AppState& draft() { return draft_; }
  // The objects of a revision that the draft has just gained.
  void AddRevision(int number, AppPtr spec);
  // The draft or a pod has changed.
  void Poke();
  // Pokes, and waits until the draft is on disk.
  Task<Status> AwaitCommit();
  void Record(const Note& note);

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
  bool is_deleting() const { return draft_.deleting; }
  bool is_deleted() const { return deleted_; }
  // All but the folder's problems.
  AppReport Report(bool explained) const;

 private:
  Task<> Run();
  Task<> AwaitRules();
  std::string ServiceProblem() const;
  Scene Look();
  Task<> NoteFailure(Failure failure);
  Task<> Commit();
  Task<> StopAndStartPods(const Step& step);
  Task<> StopPod(PodUid uid);
  Task<> StartPod(PodUid uid);
  std::set<int> LiveRevisions() const;
  void FollowGate();

  Stage& stage_;
  std::string name_;
  AppState draft_;
  Blueprints blueprints_;  // For the publisher's state too.
  Publisher publisher_;
  Timings timings_;
  std::map<std::string, Standing> standings_;
  std::unique_ptr<ReleaseGate> gate_;
  Subscription trial_clock_;
  uint64_t pokes_ = 0;
  uint64_t committed_pokes_ = 0;
  bool deleted_ = false;
  Condition poked_;
  Condition committed_;
  TaskGroup tasks_;
};

}  // namespace podloop::apps
