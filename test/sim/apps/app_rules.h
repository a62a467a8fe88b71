#pragma once

#include "test/sim/apps/app_history.h"
#include "test/sim/referee.h"

namespace podloop {

// What must hold at every moment of an app's life. Each check comes before the history notes the same thing.
class AppRules {
 public:
  AppRules(AppNode& node, AppHistory& history, Referee& referee) : node_(node), history_(history), referee_(referee) {}

  void Check(const FakeChange& change);
  void CheckWanted(const std::vector<PodPtr>& pods);
  void CheckRemoval(const std::string& claim);

 private:
  void CheckRevision(const AppProcess& process);
  void CheckSiblings(const AppProcess& process, const Part& rules);
  void CheckJobStart(const AppProcess& process, const Part& rules);
  void CheckSchedule(const AppProcess& process);
  void CheckAvailability(const AppProcess& process, const Part& rules);
  void CheckJobStop(const AppProcess& process, const Part& rules);
  // The live containers of the workload's other pods.
  std::vector<const AppProcess*> SiblingsOf(const AppProcess& process) const;
  bool IsOrphan(const AppProcess& process) const;
  void Expect(bool holds, const AppProcess& process, std::string_view rule,
              std::initializer_list<Referee::Plea> pleas = {});

  AppNode& node_;
  AppHistory& history_;
  Referee& referee_;
};

}  // namespace podloop
