#pragma once

#include <list>

#include "agent/loop/joint_admission.h"
#include "agent/loop/resizes.h"
#include "agent/loop/room.h"
#include "agent/pod/pod_worker.h"

namespace podloop {

// Owns a worker for each pod, and settles what lies between pods: admission, and whose turn a static name is.
class PodWorkers {
 public:
  // It fills in the `admittance` and `on_progress` of `around`.
  PodWorkers(PodWorker::Surroundings around, const NodeSettings& settings);

  void Add(const PodPtr& pod);
  void Update(const PodPtr& pod);
  void Remove(const PodPtr& pod);
  // For a pod that is on the node and that no source asks for.
  void Reap(const PodPtr& bare_pod);
  // A pod that is gone is skipped.
  void Send(const PodUid& uid, Input input);
  // Lets the workers begin, now and from now on. The runtime must have been listed.
  void Open();
  bool is_open() const { return open_; }
  // Something about the node has changed that may lift any obstacle.
  void RetryAll();
  // The same for one pod, unless it is gone.
  void Retry(const PodUid& uid);
  // The same for refusals alone.
  void ReconsiderSoon();
  // Begins no more changes, and waits for those under way.
  Task<> Drain();

  const PodWorker* Find(const PodUid& uid) const;
  std::vector<PodUid> Uids() const;
  std::optional<PodView> View(const PodUid& uid) const;
  bool IsNameWanted(const std::string& full_name) const;
  std::optional<Cause> WouldRefuse(const Pod& pod) const;
  Refusals JudgeEdits(std::span<const PodEdit> settled, std::span<const PodEdit> edits) const;
  Task<Status> Restart(PodUid uid, std::string why);
  // PodDirectory's Stop and Start.
  Task<Status> Park(PodUid uid, bool parked);
  // Waits until `holds` is true of the pod and shows in its status, or the pod is gone. False if `deadline` comes
  // first.
  Task<bool> Await(PodUid uid, std::function<bool(const PodState&)> holds, TimePoint deadline = TimePoint::max());
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  struct Slot {
    std::unique_ptr<PodWorker> worker;
    PodPtr wanted;            // Null once no source asks for it. During a removal, the successor.
    std::string static_name;  // Empty for a cluster's pod.
    bool promised = false;
    std::optional<Cause> refusal;
    const PodState& state() const { return worker->state(); }
  };

  Slot& Create(const PodPtr& pod, std::optional<StoredPod> stored);
  void Begin(Slot& slot);
  void Judge(Slot& slot);
  void Preempt(Slot& victim);
  void Account(Slot& slot);
  void RetryResize(Slot& slot);
  bool MayResize(const Slot& slot) const;
  Admittance AdmittanceOf(const PodUid& uid) const;
  PodUid NamesakeOf(const Pod& pod) const;
  bool IsNameTaken(const Slot& slot) const;
  bool HasParkedNamesake(const Pod& pod) const;
  Task<Status> AwaitFirstLook(PodUid uid);
  Task<Status> AwaitRecord(PodUid uid, std::string request);
  void OnProgress(const PodUid& uid);
  void Reconsider();
  void Forget(const PodUid& uid);

  PodWorker::Surroundings around_;
  Room room_;
  Resizes resizes_;
  bool open_ = false;
  std::vector<PodUid> unbegun_;                                 // In order of arrival.
  std::set<PodUid> waiting_;                                    // Queued or refused.
  std::map<std::string, std::list<const Slot*>> static_names_;  // In order of arrival.
  std::set<PodUid> removed_;
  Condition progress_;
  Timer reconsider_;
  std::map<PodUid, Slot> slots_;
};

}  // namespace podloop
