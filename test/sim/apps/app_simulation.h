#pragma once

#include "test/sim/apps/app_rules.h"
#include "test/sim/apps/author.h"
#include "test/sim/simulation.h"

namespace podloop {

// One seed's story of apps: releases and faults, then calm, and then releases with no faults.
class AppSimulation {
 public:
  AppSimulation(uint64_t seed, Simulation::Options options);
  ~AppSimulation();
  SimulationResult Run();

 private:
  // app_simulation.cc: the machine and the course of the story.
  void Observe();
  void StartAgent();
  void KillAgent(bool reboot, bool wipe);
  void NoteReadyApps();
  void StopFaults();
  void Settle(bool tidy);
  void ReleaseWithoutFaults();
  bool RunFor(Duration duration);
  void Trace(std::string_view line);

  // app_faults.cc
  void ChooseFaultMix();
  void Act();
  void Release(const std::string& app, Chart chart, bool bad);
  void ChangeFolder(const std::string& app);
  void DeleteApp(const std::string& app);
  void Operate(const std::string& app);
  Task<> SetStopped(std::string app, bool stopped);
  Task<> Rollback(std::string app);
  Task<> RemoveClaim(ClaimSpec claim);
  void AwaitWriteOrCall();
  void DisruptAgent();
  void DisruptMachine();
  void TearRecord();
  FakeFault FaultFor(const FakeCall& call);
  void Adjust(const AppProcess& process, FakeBehaviour& behaviour);

  AppNode node_;
  Dice dice_{node_.loop};
  AppHistory history_{node_};
  Referee referee_;
  AppRules rules_{node_, history_, referee_};
  std::map<std::string, Author> authors_;
  bool verbose_;
  uint64_t trace_ = 0;

  bool calm_ = false;
  bool flaky_processes_ = false;
  size_t call_fault_odds_ = 0;
  int app_writes_ = 0;
  int stop_requests_ = 0;
  int images_ = 0;

  Subscription events_;
  // These live and die with the agent.
  Subscription statuses_;
  Timer folder_read_{node_.loop, [this] { node_.ReadFolder(); }};
  TaskGroup requests_;
};

}  // namespace podloop
