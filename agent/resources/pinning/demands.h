#pragma once

// What a container, or a whole pod, asks of the NUMA nodes. Pure functions.

#include "agent/resources/numa_devices.h"
#include "agent/resources/pinning/node_choice.h"
#include "agent/resources/pinning/shares.h"

namespace podloop::pinning {

// In these, `pod` has a share for each of its containers, even an empty one, and `index` is one's place in it.

// An init container runs beside nothing that comes after it.
bool RunTogether(const Shares& pod, size_t index, size_t other);
// The pod's own units that no container uses while this one runs.
IdSet ReusableUnits(const UnitPool& pool, const Shares& pod, size_t index);

// Without an index, for the whole pod at its peak. Nothing if none of the resource is asked for.
std::optional<Demand> UnitDemand(const UnitPool& pool, const Shares& pod, std::optional<size_t> index);
// `others` leaves the pod out. In `pod`, a share that has memory and no nodes is yet to be placed.
std::optional<Demand> MemoryDemand(const std::map<int, Bytes>& memory, const SharesByPod& others, const Shares& pod,
                                   std::optional<size_t> index);

}  // namespace podloop::pinning
