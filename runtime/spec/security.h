#pragma once

// From securityContext fields to CRI's. Pure.

#include "base/result.h"
#include "runtime/cri_types.h"
#include "runtime/spec/host_facts.h"

namespace podloop {

cri::SecurityContext SandboxSecurity(const Pod& pod);
// Fails where runAsNonRoot cannot be shown to hold.
Result<cri::SecurityContext> SecurityOf(const Pod& pod, const Container& container, const cri::Image& image,
                                        const HostFacts& host);
// With dots for separators.
StringMap SysctlsOf(const Pod& pod);

}  // namespace podloop
