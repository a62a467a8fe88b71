#pragma once

#include <deque>

#include "test/sim/history.h"
#include "test/sim/referee.h"

namespace podloop {

// What must hold of the statuses that the agent gives.
class StatusRules {
 public:
  StatusRules(SimNode& node, History& history, Referee& referee)
      : node_(node), history_(history), referee_(referee), timer_(node.loop, [this] { CheckDueReadiness(); }) {}

  void Check(const StatusManager::Entry& entry);
  // After a readiness probe or an exit: in a moment the status must have followed.
  void ExpectReadinessToFollow(const ContainerId& id);
  void AgentKilled() { due_.clear(); }

 private:
  void CheckPhase(Story& story, const PodStatus& status);
  bool CanRecomputeEnd(const Story& story, Phase end) const;
  bool IsLifeForgotten(const Story& story) const;
  void CheckSuccess(const Story& story);
  void CheckFailure(const Story& story);
  void CheckContainer(Story& story, const ContainerStatus& container);
  // Null unless the status has the run as running.
  const ContainerStatus* Shown(const ContainerId& id) const;
  // Nothing where either answer would do.
  std::optional<bool> DueReadiness(const ContainerId& id) const;
  void CheckDueReadiness();

  SimNode& node_;
  History& history_;
  Referee& referee_;
  std::deque<std::pair<TimePoint, ContainerId>> due_;
  Timer timer_;
};

}  // namespace podloop
