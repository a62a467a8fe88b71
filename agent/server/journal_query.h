#pragma once

#include <string>
#include <vector>

#include "base/net/url.h"

namespace podloop {

// The journalctl command for a node log query about services. Each value is checked, and none can become an option.
Result<std::vector<std::string>> JournalCommand(const Query& query);

}  // namespace podloop
