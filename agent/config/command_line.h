#pragma once

#include <variant>

#include "api/settings.h"

namespace podloop {

// The settings to run with, or the code to exit with after --help, --version or errors, which it has printed.
// It also puts the log level and format into effect, and logs the configuration's warnings.
std::variant<Settings, int> ReadCommandLine(int argc, const char* const* argv);

}  // namespace podloop
