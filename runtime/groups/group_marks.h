#pragma once

// How a group is spelled to containerd, and what containerd says of its shims. Pure.

#include "runtime/cri_types.h"
#include "runtime/groups/placement.h"

namespace podloop {

inline constexpr std::string_view kShimGroupAnnotation = "io.containerd.runc.v2.group";

// Whether a verbose Status shows the default handler to let the group through. A wildcard does not count: whoever wrote
// one has not asked for shared shims.
bool SharesShims(const cri::RuntimeStatus& status);
// Whether a verbose status shows that the sandbox's shim has answered for it.
bool ShimHasAnswered(const cri::SandboxStatus& status);

// A name is never used twice: a shim that is ending removes its socket, even if a new one has bound it meanwhile.
std::string NewGroupName(std::string_view ns, WallTime now, uint64_t serial);

// Takes out whatever would let a pod choose its shim.
void UnmarkSeat(StringMap& annotations);
// containerd finds a container's shim by the sandbox configuration that comes with it, so that is marked as well.
void MarkSeat(const Seat& seat, StringMap& annotations);
// Nothing if podloop has not put the sandbox in a group.
std::optional<Seat> SeatOf(const cri::SandboxStatus& status);

}  // namespace podloop
