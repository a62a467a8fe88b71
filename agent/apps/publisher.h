#pragma once

#include "agent/apps/stage.h"

namespace podloop::apps {

// Stores one app's state, and only then tells the Services and the loop of it.
class Publisher {
 public:
  // `stored` is on disk, so it is wanted at once. `blueprints` must have the revisions in use of whatever it holds.
  Publisher(Stage& stage, std::string app, AppState stored, const Blueprints& blueprints);

  // It does not return until the disk has taken the state, and calls `on_problem` each time that it has not.
  Task<> Publish(AppState state, std::function<void()> on_problem);
  Task<> Erase();

  const AppState& state() const { return state_; }
  const std::map<PodUid, PodPtr>& pods() const { return pods_; }
  bool has_services() const { return !services_.empty(); }
  // Empty unless a state waits for the disk.
  const std::string& problem() const { return problem_; }
  // Those that an agent which started now might find on disk as next, running or whole.
  const std::set<int>& live_revisions() const { return live_revisions_; }

 private:
  Task<> TellServices(const AppState& state);
  void MakePods();

  Stage& stage_;
  std::string app_;
  const Blueprints& blueprints_;
  AppState state_;
  std::set<int> live_revisions_;
  std::map<PodUid, PodPtr> pods_;
  std::vector<WantedService> services_;
  std::string problem_;
};

}  // namespace podloop::apps
