#pragma once

#include <memory>

#include "test/fakeapi/fake_api.h"
#include "test/sim/history.h"
#include "test/sim/referee.h"
#include "test/sim/workloads.h"

namespace podloop {

class ApiServer;

// One kind of driver in a seed's story: the drivers, what pods ask of them, their faults and their invariants.
// Like the runtime, it outlasts the agent.
class DriverScenario {
 public:
  struct Parts {
    SimNode& node;
    FakeApi& api;
    Dice& dice;
    const History& history;
    Referee& referee;
    bool clustered;
    std::function<void(std::string_view)> trace;
  };

  virtual ~DriverScenario() = default;

  // May give a new pod's manifest something to ask of the drivers, and the API server what that refers to.
  virtual void AddRequests(json::object& manifest, Source source) = 0;
  // Makes the agent's side of the drivers, before SimNode::StartAgent() and after it. `api` is null on a lone machine.
  virtual void BeforeAgentStarts(ApiServer* /*api*/) {}
  virtual void AgentStarted() {}
  // Around SimNode::KillAgent().
  virtual void BeforeAgentDies() {}
  virtual void AgentDied(bool reboot) = 0;
  // One fault, or one recovery.
  virtual void Act() = 0;
  virtual void Changed(const FakeChange& change) = 0;
  // From now on the drivers are up and sound.
  virtual void StopFaults() = 0;
  // Whether, in the calm, the pod may rightly be left waiting or refused.
  virtual bool LacksRoom(const Pod& /*pod*/) const { return false; }
  // What is still amiss once the `wanted` pods have settled, or nothing.
  virtual std::string Unsettled(const std::set<PodUid>& wanted) const = 0;
};

// Each kind of driver is in some of the seeds.
std::vector<std::unique_ptr<DriverScenario>> ChooseDriverScenarios(const DriverScenario::Parts& parts);

}  // namespace podloop
