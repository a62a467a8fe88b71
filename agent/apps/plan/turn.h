#pragma once

#include "agent/apps/plan/plan.h"

namespace podloop::apps {

// One call of Plan: the step so far, and what the controllers of all kinds do to it.
class Turn {
 public:
  Turn(AppState state, Timings timings, const Scene& scene);
  Step Finish() &&;

  AppState& state() { return step_.state; }
  Step& step() { return step_; }
  const Scene& scene() const { return scene_; }
  const Blueprint& BlueprintOf(int revision) const { return *scene_.blueprints.at(revision); }
  const Workload& WorkloadOf(const AppPod& pod) const { return *BlueprintOf(pod.revision).Find(pod.workload); }

  // Both include those that are leaving.
  std::vector<AppPod*> ReplicasOf(const std::string& title) const { return Group(title); }
  std::vector<AppPod*> PodsOf(const JobRun& run) const { return Group(run.id); }
  const PodFacts& FactsOf(const AppPod& pod) const;
  AppPod* HolderOf(const std::string& ns, const std::string& name) const;
  PodUid UidFor(const AppPod& pod) const;
  // Fills in the UID, the time and the pinned images. False if the name is still held.
  bool Add(AppPod pod);
  // Takes the stray on as a replica that is leaving, with no version.
  void Dismiss(const Stray& stray, const std::string& title);

  // Whether `span` has passed since the first of the unbroken row of turns that asked about `key`. If it has not, a
  // turn is due when it will have. `began` dates the row's start for an agent that did not see it.
  bool HasLasted(const std::string& key, Duration span, std::optional<WallTime> began = std::nullopt);
  void WakeIn(Duration delay);
  void Tell(std::string reason, std::string message);
  void Warn(std::string reason, std::string message);

 private:
  std::vector<AppPod*> Group(const std::string& key) const;
  void Index(AppPod& pod);

  Step step_;
  const Scene& scene_;
  std::map<std::string, TimePoint> asked_before_;
  std::map<std::string, std::vector<AppPod*>> groups_;
  std::map<std::pair<std::string_view, std::string_view>, AppPod*> names_;
};

}  // namespace podloop::apps
