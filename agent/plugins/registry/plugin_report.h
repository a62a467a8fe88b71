#pragma once

#include <string>
#include <vector>

namespace podloop {

// One socket of plugins_registry, for people.
struct PluginReport {
  std::string socket;
  // These four are empty until the plugin has answered.
  std::string type;
  std::string name;
  std::string endpoint;
  std::vector<std::string> versions;
  bool registered = false;
  int failures = 0;   // In a row.
  std::string error;  // Of the last try, if it failed.
};

}  // namespace podloop
