#pragma once

#include "agent/apps/plan/app_state.h"
#include "agent/apps/plan/blueprint.h"
#include "base/loop/checkpoints.h"

namespace podloop::apps {

struct StoredApp {
  AppState state;
  Blueprints blueprints;  // Of every revision in use.
};

// The apps' checkpoints: one for each app's state, and one for each revision's objects.
class AppRecords {
 public:
  AppRecords(Loop& loop, Checkpoints& checkpoints) : loop_(loop), checkpoints_(checkpoints) {}

  // Blocks, so it is for start-up. An app whose state is lost gets what its revisions can tell.
  std::map<std::string, StoredApp> Load();
  void AddRevision(const std::string& app, int number, const AppSpec& spec, const std::string& salt);
  Task<Result<AppPtr>> ReadRevision(std::string app, int number);
  // Returns once it is on disk, behind the revisions that it names. Those that it does not name are erased.
  Task<Status> Store(std::string app, AppState state);
  Task<Status> Erase(std::string app);

 private:
  void EraseRevisions(const std::string& app, const AppState& kept, int below);

  Loop& loop_;
  Checkpoints& checkpoints_;
  std::map<std::string, std::set<int>> revisions_;
};

}  // namespace podloop::apps
