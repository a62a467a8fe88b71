#pragma once

#include "agent/loop/core.h"
#include "test/fakecri/fake_runtime.h"
#include "test/simnode/fake_host.h"
#include "test/support/memory_disk.h"
#include "test/support/sim_loop.h"

namespace podloop {

// Probe and hook targets. A container whose process is dead refuses every probe.
class SimProber final : public Prober {
 public:
  SimProber(Loop& loop, const FakeRuntime& runtime) : loop_(loop), runtime_(runtime) {}
  Task<ProbeOutcome> RunProbe(ProbeRequest request) override;
  Task<Status> RunHook(ProbeRequest request) override;

  // Unset: they pass.
  std::function<bool(const ProbeRequest&, ProbeKind, bool alive)> passes;
  std::function<bool(const ProbeRequest&)> hook_succeeds;  // Asked at the hook's end.
  // Asked at its beginning, for how long it takes unless it is a sleep.
  std::function<Duration(const ProbeRequest&)> hook_begins;

 private:
  Loop& loop_;
  const FakeRuntime& runtime_;
};

// A machine on a simulated clock, with the real sync loop, workers, planner, PLEG, probes and status manager as its
// agent. The runtime and the disks outlast the agent.
class SimNode {
 public:
  struct Agent {
    explicit Agent(SimNode& node);
    Checkpoints checkpoints;
    CallTracker calls;
    TrackedRuntime runtime;
    RuntimeMonitor monitor;
    ImagePuller images;
    StatusManager statuses;
    Core core;
  };

  explicit SimNode(uint64_t seed = 1);

  void StartAgent();
  // As SIGKILL does: writes that have not reached the disk are lost.
  void KillAgent();
  // A power cut. With `wipe` the runtime forgets everything.
  void Reboot(bool wipe = false);

  SimLoop loop;
  FakeRuntime runtime{loop};
  FakeHost host{loop};
  SimProber prober{loop, runtime};
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  Recorder recorder;
  NodeFacts facts;
  NodeSettings node_settings;
  SyncSettings sync;
  NoReferences references;
  std::set<Source> sources{Source::kFile};
  std::function<Task<>(PodPtr, Instance)> keep_evidence;
  std::function<Task<>(PodUid)> withdraw;
  std::vector<Allocator*> allocators;  // For the next agent, which they must outlive.
  // Called for each change of a process, after the node has noted its log.
  std::function<void(const FakeChange&)> on_change;
  std::unique_ptr<Agent> agent;

 private:
  std::map<Source, References*> SourceReferences();
};

}  // namespace podloop
