#pragma once

// What a command's words mean, once its flags have been taken out. Pure.

#include "agent/ctl/commands/commands.h"
#include "agent/ctl/commands/name_lookup.h"

namespace podloop::ctl {

// With kManyPods the names stay in Options::words, as they were typed.
enum class Takes { kNoPod, kAnyPods, kOnePod, kManyPods, kAnyApps, kOneApp };

struct Grammar {
  std::string name;
  Takes takes = Takes::kNoPod;
  std::vector<std::string> formats{};
  std::vector<std::string> choices{};  // For its first word, if it has a fixed set.
  size_t least_words = 0;
  size_t most_words = 0;
  Command for_app = nullptr;  // What runs instead if the name is an app's, or a workload's.
  Prefer prefer = Prefer::kApp;
};

// Takes the name from the words and checks the rest. Gives what is wrong, if anything.
std::string Settle(const Grammar& verb, const std::vector<std::string>& after_dashes, Options& options);

}  // namespace podloop::ctl
