#pragma once

#include <string>
#include <vector>

namespace podloop::ctl {

// All of podloopctl. `arguments` are those after the program's name. Gives the exit code.
int RunCommandLine(std::vector<std::string> arguments);

}  // namespace podloop::ctl
