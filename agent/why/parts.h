#pragma once

// What Explain is made of.

#include "agent/why/why.h"

namespace podloop::debug {

// why_manifest.cc
Finding ExplainAbsence(const Facts& facts);
std::optional<Finding> ExplainFile(const Facts& facts, const FileReport& file);
std::optional<Finding> ExplainRelease(const Facts& facts);

// why_waiting.cc
Finding ExplainObstacle(const Facts& facts, const Obstacle& obstacle);
// Nothing while the runtime answers.
std::optional<Finding> ExplainRuntime(const Facts& facts);
std::optional<Finding> ExplainHungCall(const Facts& facts);
Finding ExplainObserving();
Finding ExplainQueue(const Facts& facts);

// why_ending.cc
Finding ExplainStopping(const Facts& facts, const PodView& view);
Finding ExplainEviction(const Facts& facts, const Obstacle& eviction);
Finding ExplainStopped(const Facts& facts);
std::vector<Finding> ExplainEndedPod(const Facts& facts, const PodView& view);
std::vector<std::string> StopEvidence(const PodView& view);

// why_container.cc
// Nothing if the container is ready or has done its job.
std::optional<Finding> ExplainContainer(const Facts& facts, const Container& container, const ContainerStatus& status);
// A liveness probe that has begun to fail.
std::optional<Finding> ExplainLiveness(const Facts& facts, const Container& container);
// A container that is ready now may be between two crashes.
std::optional<Finding> ExplainRecentCrash(const Facts& facts, const Container& container);

// why_exit.cc
Finding ExplainExit(const Facts& facts, const Container& container, const Terminated& exit);

// The instance behind a status's container id. Null if the container never ran.
const Instance* FindInstance(const PodView& view, std::string_view container_id);
// How an init or regular container has ended. Null for any other, and for one that has not ended or never ran.
const Terminated* ExitOfWork(const PodView& view, const Container& container);
// Whether the container did its work in that run.
bool EndedWell(const PodView& view, const Container& container, const Terminated& exit);
// The pod as `file` has it, if another file's is used instead.
const ObjectReport* FindShadowed(const Facts& facts, const FileReport& file);

// Phrases that the parts share.
// "in 38s"
std::string When(const Facts& facts, TimePoint time);
// "container app", "init container setup"
std::string Subject(const Container& container);
// The same, to begin a sentence.
std::string CapitalSubject(const Container& container);
// "its sandbox was lost"
std::string_view StopWords(StopCause cause);

}  // namespace podloop::debug
