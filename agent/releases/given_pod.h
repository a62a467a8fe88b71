#pragma once

#include <set>

#include "agent/releases/parts.h"

namespace podloop {

// The revision of one pod that the loop has been given, and all that a release asks of the loop about it.
class GivenPod {
 public:
  explicit GivenPod(ReleaseParts& parts) : parts_(parts) {}

  // Null while the loop has none.
  const PodPtr& pod() const { return pod_; }
  // In place of the last one. Null only takes that one away.
  void Give(PodPtr pod);
  // Takes `running` from the loop and waits until it has gone, since the loop would take a successor with the same UID
  // for an update, in which only a new image restarts a container.
  Task<> FreeUid(PodPtr running);
  // Runs the pod again, so that its containers read new data. `view` is from View().
  Task<> RestartForConfig(PodView view);

  // Nothing while the status is unknown, or may be that of an earlier run under the same UID.
  std::optional<PodView> View() const;
  // Whether containers of the revision before this one are still stopping.
  bool AwaitsPredecessor(const PodView& view) const;
  // Whether the last RestartForConfig has replaced this instance.
  bool WasRestarted(const ContainerId& instance) const { return restarted_.contains(instance); }
  void SendEvent(Event::Kind kind, std::string reason, std::string message) const;

 private:
  ReleaseParts& parts_;
  PodPtr pod_;
  std::set<ContainerId> restarted_;
};

// By podloopctl stop: from the order on, whether or not its containers have ended.
bool IsUnderStop(const std::optional<PodView>& view);

}  // namespace podloop
