#pragma once

// What the loop knows of an app's pods, in the plan's terms.

#include "agent/apps/parts.h"
#include "agent/apps/plan/plan.h"

namespace podloop::apps {

PodFacts LookAt(const AppParts& parts, const AppPod& pod);

// Apps' pods that run and that no app asks for. Nothing until the runtime has been listed.
std::optional<std::vector<Stray>> FindStrays(const AppParts& parts);

struct Explanation {
  std::string sentence;  // May be empty.
  std::vector<ReleaseEvidence> evidence;
};
// Call it while the loop still has the pods.
Task<Explanation> ExplainFailure(const AppParts& parts, std::vector<PodUid> pods);

}  // namespace podloop::apps
