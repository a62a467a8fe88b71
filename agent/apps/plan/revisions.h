#pragma once

// How revisions come, and how they end.

#include "agent/apps/plan/app_state.h"
#include "agent/apps/plan/blueprint.h"

namespace podloop::apps {

// Makes a revision that is to be released next, in place of one that waits. Gives its number.
int Propose(AppState& state, WallTime now, int restores = 0);
// The same for what the folder holds, unless that waits or runs already. Gives 0 if no revision was made.
int ProposeFolder(AppState& state, const Blueprints& blueprints, const std::string& hash, WallTime now);
// `next` becomes `running`.
void Activate(AppState& state);
// `running` becomes `whole`.
void Complete(AppState& state, WallTime now);
// Ends `next`, for which nothing has changed.
void CallOff(AppState& state, AppRevision::Outcome outcome, std::string cause = "");
// Ends `running`, and makes `whole` take its place.
void GoBack(AppState& state, const Blueprints& blueprints, AppRevision::Outcome outcome, std::string cause = "");
// The revision that a rollback would run; 0 if there is none.
int RollbackTarget(const AppState& state);
// Keeps the last ten, the one to roll back to, and those in use.
void TrimHistory(AppState& state);
// For revisions whose objects cannot be read. Their pods are forgotten, not stopped, and the folder is released anew.
void ForgetRevisions(AppState& state, const std::set<int>& lost);

}  // namespace podloop::apps
