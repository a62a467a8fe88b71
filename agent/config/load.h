#pragma once

#include <map>
#include <string>
#include <vector>

#include "api/document/problem.h"
#include "api/settings.h"

namespace podloop::config {

// By flag, with its dashes: each value that it was given, in order.
using Flags = std::map<std::string_view, std::vector<std::string>>;

struct Loaded {
  Settings settings;  // Not to be used if there is an error.
  std::vector<Problem> problems;
  std::vector<std::string> ignored;  // What is set but has no effect in podloop.
};

// Reads --config, then --config-dir, then the other flags; the later wins.
Loaded Load(const Flags& flags);

}  // namespace podloop::config
