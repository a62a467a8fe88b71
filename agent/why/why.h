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

// "podloopctl logs web -n shop -c app"
std::string Command(const Facts& facts, std::string_view verb, std::string_view flags = "");
// "GET /healthz on port 80"
std::string ProbeAction(const Probe& probe, bool for_root);

}  // namespace podloop::debug
