#pragma once

// Jobs, hooks and Pods that run to their end. No release ever stops a pod of theirs that is at work.

#include "agent/apps/plan/turn.h"

namespace podloop::apps {

std::string RunIdOf(const Workload& job);
// The record of this version of the Job, which is made if it is new.
JobRun& RunOf(Turn& turn, const Workload& job, int revision);
// For a revision whose app has lost its record. Hooks are left to run again, as they do with each release in Helm.
void DoubtJobs(AppState& state, const AppSpec& revision);
// Of its active pods. False if it has none.
bool AreAllPods(const Turn& turn, const JobRun& run, bool PodFacts::* fact);

// Counts the pods that have ended, and ends the run if that decides it.
void Judge(Turn& turn, JobRun& run);
// Starts the pods that an open run may have now.
void StartPods(Turn& turn, JobRun& run);
// Its pods that are at work are stopped.
void FailRun(Turn& turn, JobRun& run, std::string cause);
// Lets go of pods that have ended and are no longer worth their logs, and of the oldest records.
void ClearFinished(Turn& turn);

}  // namespace podloop::apps
