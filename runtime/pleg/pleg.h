#pragma once

#include <map>

#include "base/loop/turnstile.h"
#include "base/metrics.h"
#include "runtime/pleg/pod_observer.h"

namespace podloop {

// A pod as the last relist found it.
struct ListedPod {
  std::string name;
  std::string ns;
  std::string source;
  bool live = false;  // It has a ready sandbox.
};

// The pod lifecycle event generator. Pidfds, the runtime's events and the relist only mark a pod as stale; what is
// known of it changes in Observe alone, which its one worker calls. So an older answer never overwrites a newer one.
class Pleg {
 public:
  Pleg(Loop& loop, Runtime& runtime, ProcessWatcher& processes, std::function<void(PlegEvent)> on_event,
       std::function<void()> on_relist);

  // Asks the runtime about the pod, through the pod's own view of it, and follows the pod from then on.
  Task<Status> Observe(Runtime& runtime, PodUid uid);
  bool IsStale(const PodUid& uid) const;
  // As ExitWatches::Gone.
  std::vector<std::string> Gone(const PodUid& uid) const;
  // Null before the first Observe.
  const PodObserver* Find(const PodUid& uid) const;
  // Only after Observe.
  PodObserver& ObserverOf(const PodUid& uid) { return pods_.at(uid); }
  void Forget(const PodUid& uid);

  void RelistSoon();
  bool has_listed() const { return last_relist_.has_value(); }
  const std::map<PodUid, ListedPod>& listed() const { return listed_; }
  Status Health() const;
  void WriteMetrics(MetricsWriter& metrics) const;

 private:
  void Send(PlegEvent event);
  Task<> RelistForever();
  Task<Status> Relist();
  bool AllWatched() const;
  bool AnyLacksPidfd() const;
  Task<> ReadRuntimeEvents();

  Loop& loop_;
  Runtime& runtime_;
  std::function<void(PlegEvent)> on_event_;
  std::function<void()> on_relist_;
  PlegTools tools_;
  Turnstile first_looks_;
  std::map<PodUid, PodObserver> pods_;
  std::map<PodUid, ListedPod> listed_;
  TimePoint began_;
  std::optional<TimePoint> last_relist_;
  WallTime last_seen_;
  bool relist_asked_ = false;
  Condition relist_need_changed_;
  // Apart, so that a relist does not open the event stream, for good, over a process that has only just ended.
  Condition found_unwatched_;
  Histogram relist_durations_;
  Histogram relist_intervals_;
  TaskGroup tasks_;
};

}  // namespace podloop
