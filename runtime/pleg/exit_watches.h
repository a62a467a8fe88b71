#pragma once

#include <map>

#include "base/loop/async.h"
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

// What the parts of the PLEG that follow single pods share.
struct PlegTools {
  Loop& loop;
  Runtime& runtime;  // The node's view.
  ProcessWatcher& processes;
  std::function<void(PlegEvent)> on_event;
  // Some process is not covered by a pidfd, so the relist and the runtime's events must make up for that.
  std::function<void()> on_unwatched;
};

// Learns from the kernel when the processes of one pod end, and asks the runtime until it knows as well.
class ExitWatches {
 public:
  ExitWatches(const PlegTools& tools, PodUid pod) : tools_(tools), pod_(std::move(pod)), ended_(tools.loop) {}

  void Watch(const SandboxId& id, int pid) { Watch(Process{id.value, /*is_sandbox=*/true}, pid); }
  void Watch(const ContainerId& id, int pid) { Watch(Process{id.value, /*is_sandbox=*/false}, pid); }
  // Drops the watches of all that does not run in `pod`.
  void KeepRunning(const ObservedPod& pod);
  // Signals the container's process, and waits for its end. False at once if the kernel gives no hold on it.
  Task<bool> SignalAndAwaitExit(ContainerId id, int signal);

  // The sandboxes and containers that have ended, by the kernel's word, and that the runtime still says run.
  std::vector<std::string> Gone() const;
  // The kernel's.
  std::optional<int> ExitCodeOf(const ContainerId& id) const;
  bool AllLiveWithPidfds() const;
  bool AnyLivesWithoutPidfd() const;

 private:
  struct Process {
    std::string id;
    bool is_sandbox;
  };
  struct Entry {
    Subscription pidfd;  // Null where there can be none.
    std::function<bool(int)> send_signal;
    bool gone = false;
    std::optional<int> exit_code;
  };

  void Watch(const Process& process, int pid);
  void OnExit(const Process& process, std::optional<int> exit_code);
  Task<> PollRuntime(Process process, Duration patience);
  Task<bool> HasEndedForRuntime(Process process);
  void Report(PlegEvent::Kind kind, const Process& process) const;

  const PlegTools& tools_;
  PodUid pod_;
  std::map<std::string, Entry> watches_;  // By the id of each thing that the runtime says is running.
  Condition ended_;
  TaskGroup polls_;
};

}  // namespace podloop
