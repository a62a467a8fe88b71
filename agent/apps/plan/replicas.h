#pragma once

#include "agent/apps/plan/turn.h"

namespace podloop::apps {

// How long a new pod that has crashed must stay Ready before it counts as available.
inline constexpr Duration kProofAfterCrash = 10s;

// The pods of one workload of the running revision that are kept running.
class Replicas {
 public:
  using Pods = std::vector<AppPod*>;

  // It lets go at once of pods that have ended, of those that a revision that was never Ready has left not Ready, and
  // of outdated ones that were stopped with their app.
  Replicas(Turn& turn, const Workload& workload);
  Standing Finish() const;

  const Workload& workload() const { return workload_; }
  const Replication& rules() const { return workload_.replication; }
  int wanted() const { return wanted_; }
  // Not while a pod has no status, nor while a release cannot send traffic to its new pods.
  bool may_remove_pods() const { return may_remove_pods_; }

  // By serial.
  Pods Updated() const;
  Pods Outdated() const;
  Pods Leaving() const;
  bool IsOfThisVersion(const AppPod& pod) const { return pod.version == version_; }
  bool IsReady(const AppPod& pod) const { return turn_.FactsOf(pod).ready; }
  bool IsAvailable(const AppPod& pod) const { return available_.contains(&pod); }
  // Its revision does not run, and has never been Ready.
  bool IsUnproven(const AppPod& pod) const;
  bool HasBeenDownFor(const AppPod& pod, Duration span);

  // False while a dropped workload or a stray holds what the first pod needs.
  bool MakeWay();
  // False if the name is still held.
  bool Start(int serial);
  // Starts a pod that was stopped with its app.
  void Unpark(const AppPod& pod);
  // The time that it waits for a pod to go does not count against its deadline.
  void Hold() { held_ = true; }

 private:
  Pods Select(const std::function<bool(const AppPod&)>& chosen) const;
  bool ClearStrays();
  bool HasStayedReady(const AppPod& pod);
  bool IsOutdated(const AppPod& pod) const;

  Turn& turn_;
  const Workload& workload_;
  std::string title_;
  std::string version_;
  int wanted_;
  std::set<const AppPod*> available_;
  bool may_remove_pods_;
  bool held_ = false;
};

// Lets the pods go whose workload the running revision lacks.
void RetireDropped(Turn& turn);
// For a stopped app. Its replicas stay wanted, so that they keep their volumes.
void ParkReplicas(Turn& turn);

}  // namespace podloop::apps
