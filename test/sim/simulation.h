#pragma once

#include "agent/cluster/pods/cluster_pods.h"
#include "agent/releases/releases.h"
#include "test/fakeapi/fake_api.h"
#include "test/sim/driver_scenario.h"
#include "test/sim/process_rules.h"
#include "test/sim/status_rules.h"

namespace podloop {

struct SimulationResult {
  std::string violation;  // Empty if there was none.
  uint64_t trace;         // A fingerprint of everything that happened.
  ExcuseTallies excuses;
};

// One seed's story: a few minutes of users' changes and of faults, then calm until the node has converged.
class Simulation final : private PodSink {
 public:
  struct Options {
    bool drivers = false;
    bool crio = false;
    bool verbose = false;
  };

  Simulation(uint64_t seed, Options options);
  ~Simulation() override;
  SimulationResult Run();

 private:
  // simulation.cc: the machine and its agent.
  void Observe();
  void StartAgent();
  void KillAgent(bool reboot, bool wipe);
  void PublishFiles(bool complete);
  ReleaseHost HostForReleases();
  bool RunFor(Duration duration);
  void Trace(std::string_view line);
  // Between the release stage and the loop, for the referee.
  void Replace(Source source, std::vector<PodPtr> pods, bool complete) override;
  void Put(PodPtr pod) override;
  void Remove(const PodUid& uid) override;
  void Resync(const PodUid& uid) override;

  // faults.cc
  void ChooseFaultMix();
  void Act();
  json::value NewManifest(std::string_view name, Source source);
  void ChangeFiles();
  void ReleaseGuardedPod();
  void ChangeCluster();
  void DisruptProcess();
  void AwaitRuntimeCall();
  void DisruptAgent();
  void DisruptMachine();
  void DisruptApiServer();
  void PressNode();
  void BeginShutdown();
  Task<> Restart(PodUid uid);
  Task<> Evict(PodUid uid, Seconds grace);
  Task<> StopForShutdown(PodUid uid, Seconds grace);
  FakeFault FaultFor(const FakeCall& call);
  void StopFaults();

  // maintenance.cc
  void StopOrStart();
  Task<> Stop(PodUid uid);
  Task<> Start(PodUid uid);
  Task<> Withdraw(PodUid uid);

  // convergence.cc. Each says what is still amiss, or nothing.
  std::string Unsettled() const;
  std::string UnsettledPod(const PodUid& uid) const;
  std::string UnsettledStop(const PodView& view) const;
  bool LacksRoom(const Pod& pod) const;
  std::string Leftovers(const std::set<PodUid>& wanted) const;

  SimNode node_;
  Dice dice_{node_.loop};
  History history_{node_};
  Referee referee_;
  ProcessRules process_rules_{node_, history_, referee_};
  StatusRules status_rules_{node_, history_, referee_};
  FakeApi api_{node_.loop};
  std::vector<std::unique_ptr<DriverScenario>> scenarios_;
  Options options_;
  uint64_t trace_ = 0;

  bool calm_ = false;
  bool clustered_ = false;
  bool offline_autonomy_ = false;
  size_t call_fault_odds_ = 0;
  size_t api_fault_odds_ = 0;
  std::set<std::pair<ContainerId, ProbeKind>> failing_probes_;
  std::map<std::string, PodPtr> files_;
  std::vector<PodPtr> earlier_files_;
  std::map<std::string, PodUid> cluster_pods_;  // Those that nobody has deleted.
  bool has_good_revision_ = false;
  int torn_histories_ = 0;  // Each record of a release has a second copy.
  bool pull_hung_ = false;
  int serial_ = 0;

  // These live and die with the agent.
  std::optional<Releases> releases_;
  std::optional<ApiServer> api_server_;
  std::optional<ClusterPods> cluster_;
  Subscription statuses_;
  Subscription events_;
  TaskGroup requests_;
};

}  // namespace podloop
