#pragma once

#include "agent/config/values.h"
#include "api/settings.h"

namespace podloop::config {

inline constexpr std::string_view kVerificationGate = "KubeletEnsureSecretPulledImages";

// The policy for cached images, and its allowlist.
void ReadImageVerification(Values& values, ImageSettings& images);

}  // namespace podloop::config
