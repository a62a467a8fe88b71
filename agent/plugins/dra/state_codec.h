#pragma once

// The kubelet's dra_manager_state. podloop adds two members, which the kubelet ignores and leaves out when it writes.

#include "agent/plugins/dra/claim.h"
#include "base/result.h"

namespace podloop::dra {

std::string EncodeState(const Claims& claims);
Result<Claims> DecodeState(std::string_view bytes);

}  // namespace podloop::dra
