#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace podloop {

// The value that the first line of the form KEY='value' gives `key`; empty if there is none. Errors quote nothing.
Result<std::string> FindInEnvFile(std::string_view text, std::string_view key);

}  // namespace podloop
