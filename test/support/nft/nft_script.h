#pragma once

#include "agent/services/rule_text.h"

namespace podloop::services {

// Does to `rules` what nft would, keeping the chain and the comment of each rule.
void LoadScript(std::string_view script, std::vector<KernelRule>& rules);

}  // namespace podloop::services
