#pragma once

#include "test/sim/history.h"
#include "test/sim/referee.h"

namespace podloop {

// What must hold of processes and volumes. Each check comes before History has heard of the change.
class ProcessRules {
 public:
  ProcessRules(SimNode& node, const History& history, Referee& referee)
      : node_(node), history_(history), referee_(referee) {}

  void Check(const FakeCall& call);
  void Check(const FakeChange& change);
  void CheckDeletion(const PodUid& uid, bool whole);
  // For a preStop hook or a stop that begins.
  void CheckWithdrawn(const ContainerId& id);

 private:
  void CheckRoom(const Story& story);
  void CheckNoTwin(const Story& story, const FakeContainer& container);
  void CheckRunsOnce(const Story& story, const FakeContainer& container);
  void CheckStartOrder(const Story& story, const FakeContainer& container);
  void CheckStop(const Story& story, const ContainerRun& run, const FakeChange& change);
  void CheckStopOrder(const Story& story, const ContainerRun& run);
  void CheckGrace(const Story& story, const ContainerRun& run);
  // Whether a run that podloop stopped could pass for finished, its record being lost.
  bool HasForgottenKill(const Story& story) const;

  SimNode& node_;
  const History& history_;
  Referee& referee_;
};

}  // namespace podloop
