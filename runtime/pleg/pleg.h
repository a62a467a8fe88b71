#pragma once

#include <map>
#include <set>

#include "base/loop/async.h"
#include "base/metrics.h"
#include "runtime/groups/placement.h"
#include "runtime/pleg/process_watcher.h"
#include "runtime/runtime.h"

namespace podloop {

struct PlegEvent {
  enum class Kind {
    kProcessGone,  // The kernel's word, ahead of the runtime's.
    kChanged,      // The runtime has something new to say of the pod.
  };
  Kind kind = Kind::kChanged;
  PodUid pod;
  ContainerId container{};  // Empty for a sandbox, or when only the pod is known.
};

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
  // Only after Observe.
  const ObservedPod& Known(const PodUid& uid) const { return pods_.at(uid).known; }
  // The sandboxes and containers that have ended, by the kernel's word, and that the runtime still says run.
  std::vector<std::string> Gone(const PodUid& uid) const;
  // Null if the sandbox has a shim of its own.
  const Seat* FindSeat(const PodUid& uid, const SandboxId& sandbox) const;
  // The container's sandbox, if that shares its shim.
  const SandboxId* GroupedSandboxOf(const PodUid& uid, const ContainerId& id) const;
  // Signals the container's process, and waits for its end. False at once if the kernel gives no hold on it.
  Task<bool> SignalAndAwaitExit(PodUid uid, ContainerId id, int signal);
  void Forget(const PodUid& uid);

  void RelistSoon();
  bool has_listed() const { return last_relist_.has_value(); }
  const std::map<PodUid, ListedPod>& listed() const { return listed_; }
  Status Health() const;
  void WriteMetrics(MetricsWriter& metrics) const;

 private:
  struct ExitWatch {
    Subscription pidfd;  // Null where there can be none.
    std::function<bool(int)> send_signal;
    bool gone = false;
    std::optional<int> exit_code;  // The kernel's.
  };
  struct Followed {
    ObservedPod known;
    bool stale = true;
    std::map<std::string, ExitWatch> watches;  // By the id of each thing that the runtime says is running.
    std::set<ContainerId> late_oom_kills;
    std::map<SandboxId, Seat> seats;
    TaskGroup inquiries;
  };
  struct Process {
    PodUid pod;
    std::string id;
    bool is_sandbox;
  };

  using Lists = std::pair<Result<std::vector<ObservedSandbox>>, Result<std::vector<Instance>>>;

  Task<Lists> ListInTurn(Runtime& runtime, PodUid uid);
  Task<Lists> ListSideBySide(Runtime& runtime, PodUid uid);
  Task<Result<std::vector<ObservedSandbox>>> ObserveSandboxes(Runtime& runtime, PodUid uid);
  Task<Result<std::vector<Instance>>> ObserveInstances(Runtime& runtime, PodUid uid);
  Task<Status> KillRemains(PodUid uid, const std::vector<Instance>& instances);
  void Watch(const Process& process, int pid);
  void OnProcessGone(const Process& process, std::optional<int> exit_code);
  Task<> AwaitRuntimeVerdict(Process process, Duration patience);
  Task<> AwaitOomVerdict(PodUid uid, ContainerId id);
  void Changed(const PodUid& uid, ContainerId container = {});

  Task<> RelistForever();
  Task<Status> Relist();
  bool AllWatched() const;
  bool AnyLacksPidfd() const;
  Task<> ReadRuntimeEvents();

  Loop& loop_;
  Runtime& runtime_;
  ProcessWatcher& processes_;
  std::function<void(PlegEvent)> on_event_;
  std::function<void()> on_relist_;
  std::map<PodUid, Followed> pods_;
  std::map<PodUid, ListedPod> listed_;
  TimePoint began_;
  std::optional<TimePoint> last_relist_;
  WallTime last_seen_;
  bool relist_asked_ = false;
  Condition relist_bell_;
  Condition process_ended_{loop_};
  Condition verdict_overdue_{loop_};
  Histogram relist_durations_;
  Histogram relist_intervals_;
  TaskGroup tasks_;
};

}  // namespace podloop
