#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace podloop::ctl {

// Indented, with control characters escaped.
std::string ToPrettyJson(const json::value& value);
// Reads back as the same value, also where YAML 1.1 would take a string for a number or a boolean.
std::string ToYaml(const json::value& value);

// The lines that differ, each after "-" or "+", and those around them after " ". "..." stands for lines left out.
std::vector<std::string> DiffLines(std::string_view before, std::string_view after, size_t context = 3);

}  // namespace podloop::ctl
