#pragma once

#include "agent/config/values.h"
#include "api/settings.h"

namespace podloop::config {

// Reads the CredentialProviderConfig files that the flags name, and checks that each provider's program is there.
std::vector<CredentialProvider> ReadCredentialProviders(Values& values);

}  // namespace podloop::config
