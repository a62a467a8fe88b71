#pragma once

#include <functional>

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/node/logind.h"
#include "api/event.h"
#include "api/settings.h"

namespace podloop {

// Stops the pods stage by stage, lowest priority first. A stage ends when its pods have stopped or its time is up.
Task<> StopPodsInStages(Loop& loop, PodDirectory& pods, std::vector<ShutdownStage> stages);

// Delays the machine's shutdown until the pods have stopped in order. With no stages it does nothing at all.
class GracefulShutdown {
 public:
  // `on_change` is called when NodeFacts::shutting_down changes.
  GracefulShutdown(UvLoop& loop, std::vector<ShutdownStage> stages, NodeFacts& node, PodDirectory& pods,
                   Recorder& recorder, std::function<void()> on_change,
                   std::string logind_drop_in = "/etc/systemd/logind.conf.d/99-podloop.conf");

 private:
  Task<> StayConnected();
  Task<Error> Serve();
  Task<> ExtendDelay(Logind& logind);
  void SetShuttingDown(bool shutting_down);

  UvLoop& loop_;
  std::vector<ShutdownStage> stages_;
  NodeFacts& node_;
  PodDirectory& pods_;
  Recorder& recorder_;
  std::function<void()> on_change_;
  std::string logind_drop_in_;
  TaskGroup tasks_;
};

}  // namespace podloop
