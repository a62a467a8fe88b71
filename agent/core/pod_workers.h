#pragma once

#include <list>

#include "agent/admission/admission.h"
#include "agent/core/pod_directory.h"
#include "agent/core/pod_worker.h"
#include "agent/core/sync_loop.h"

namespace podloop {

// Owns a worker for each pod, and settles what lies between pods: admission, and whose turn a static name is.
class PodWorkers {
 public:
  PodWorkers(const WorkerContext& context, Channel<PodUid>& sync_tick);

  void Add(const PodPtr& pod);
  void Update(const PodPtr& pod);
  void Remove(const PodPtr& pod);
  // For a pod that is on the node and that no source asks for.
  void Reap(const PodPtr& bare_pod);
  // Lets the workers begin, now and from now on. The runtime must have been listed.
  void Open();
  bool is_open() const { return open_; }
  void RetryAll();

  PodWorker* Find(const PodUid& uid) const;
  std::vector<PodUid> Uids() const;
  std::optional<PodView> View(const PodUid& uid) const;
  bool IsNameWanted(const std::string& full_name) const;
  std::optional<Verdict> WouldRefuse(const Pod& pod) const;
  Task<Status> Restart(PodUid uid, std::string why);
  // Waits until `holds` is true of the pod's worker, or it has none. False if `deadline` comes first.
  Task<bool> Await(PodUid uid, std::function<bool(const PodWorker&)> holds, TimePoint deadline = TimePoint::max());
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  struct Slot {
    std::unique_ptr<PodWorker> worker;
    PodPtr successor;  // The same uid, wanted again while it is being removed.
  };

  PodWorker& Create(PodPtr pod);
  void Admit(PodWorker& worker);
  void AdmitRefused();
  bool IsQueued(const PodWorker& worker) const;
  void OnProgress(PodWorker& worker);
  void Bury();

  const WorkerContext& context_;
  PodWorker::Hooks hooks_;
  Admission admission_;
  bool open_ = false;
  std::vector<PodUid> unbegun_;  // In order of arrival.
  std::set<PodUid> refused_;     // Static pods only.
  std::set<PodUid> preempting_;  // Victims that must stop before the critical pods in `preemptors_` start.
  std::set<PodUid> preemptors_;
  std::map<std::string, std::list<PodWorker*>> static_names_;  // In order of arrival.
  std::vector<PodUid> removed_;
  Condition progress_;
  Timer burial_;
  Timer second_chance_;
  std::map<PodUid, Slot> slots_;
  Subscription status_changes_;
};

}  // namespace podloop
