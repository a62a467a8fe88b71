#pragma once

#include "agent/loop/admitter.h"
#include "agent/loop/joint_admission.h"

namespace podloop {

// Keeps a worker for each pod, from when a source first asks for it until it has been removed.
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
  // These two need a pod that is there. A restart is not made if the node refuses the pod, and then gives the cause.
  std::optional<Cause> Restart(const PodUid& uid, std::string why);
  void Park(const PodUid& uid, bool parked);
  // Lets the workers begin, now and from now on. The runtime must have been listed.
  void Open();
  bool is_open() const { return open_; }
  // Something about the node has changed that may lift any obstacle.
  void RetryAll();
  // The same for one pod, unless it is gone.
  void Retry(const PodUid& uid);
  // The same for refusals alone.
  void ReconsiderSoon() { admitter_.ReconsiderSoon(); }
  // Begins no more changes, and waits for those under way.
  Task<> Drain();

  const PodWorker* Find(const PodUid& uid) const;
  std::vector<PodUid> Uids() const;
  std::optional<PodView> View(const PodUid& uid) const;
  bool IsNameWanted(const std::string& full_name) const;
  std::optional<Cause> WouldRefuse(const Pod& pod) const { return admitter_.WouldRefuse(pod); }
  Refusals JudgeEdits(std::span<const PodEdit> settled, std::span<const PodEdit> edits) const;
  // Waits until `holds` is true of the pod and shows in its status, or the pod is gone. False if `deadline` comes
  // first.
  Task<bool> Await(PodUid uid, std::function<bool(const PodState&)> holds, TimePoint deadline = TimePoint::max());
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  PodSlot& Create(const PodPtr& pod, std::optional<StoredPod> stored);
  void CreateWanted(const PodPtr& pod, std::optional<StoredPod> stored);
  void Begin(PodSlot& slot);
  bool HasParkedNamesake(const Pod& pod) const;
  void OnProgress(const PodUid& uid);
  void ForgetRemoved();
  void Forget(const PodUid& uid);

  PodWorker::Surroundings around_;
  PodSlots slots_;
  Admitter admitter_;
  bool open_ = false;
  std::vector<PodUid> unbegun_;  // In order of arrival.
  std::set<PodUid> removed_;
  Condition progress_;
  Timer forget_;  // A worker cannot be destroyed inside its own call.
};

}  // namespace podloop
