#pragma once

#include <string>
#include <vector>

#include "agent/why/facts.h"

namespace podloop::debug {

enum class Tone {
  kGood,
  kBusy,  // It should pass by itself, or it is only worth knowing.
  kBad,
  kDone,
};
std::string_view Name(Tone tone);

struct Finding {
  Tone tone = Tone::kBad;
  std::string reason;  // One word, for programs.
  std::string cause;   // One sentence.
  std::vector<std::string> evidence{};
  std::string next{};
  std::string output{};  // A container's last lines.
};

// Why the pod is as it is, and then whatever else its operator should know. Never empty.
std::vector<Finding> Explain(const Facts& facts);

// The cause with its first evidence, for where there is room for no more.
std::string InOneSentence(const Finding& finding);

// A file that is in use names the pod, so if the loop lacks it, that is only for now.
bool IsExpected(const Facts& facts);

// The parts of Explain, a file each.
Finding ExplainAbsence(const Facts& facts);
std::optional<Finding> ExplainFile(const Facts& facts, const FileReport& file);
std::optional<Finding> ExplainRelease(const Facts& facts);
// Nothing if the container is ready or has done its job.
std::optional<Finding> ExplainContainer(const Facts& facts, const Container& container, const ContainerStatus& status);
// A liveness probe that has begun to fail.
std::optional<Finding> ExplainLiveness(const Facts& facts, const Container& container);
// A container that is ready now may be between two crashes.
std::optional<Finding> ExplainRecentCrash(const Facts& facts, const Container& container);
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
std::string Command(const Facts& facts, std::string_view verb, std::string_view flags = "");
// "in 38s"
std::string When(const Facts& facts, TimePoint time);
// "container app", "init container setup"
std::string Subject(const Container& container);
// The same, to begin a sentence.
std::string CapitalSubject(const Container& container);
// "its sandbox was lost"
std::string_view StopWords(StopCause cause);
// "GET /healthz on port 80"
std::string ProbeAction(const Probe& probe, bool for_root);

}  // namespace podloop::debug
