#pragma once

#include "agent/config/values.h"

namespace podloop::config {

void ApplyFile(const std::string& path, Values& values);
// Every *.conf file in and below `folder`, in name order. Their maps are merged key by key; their lists replace.
void ApplyDropIns(const std::string& folder, Values& values);

}  // namespace podloop::config
