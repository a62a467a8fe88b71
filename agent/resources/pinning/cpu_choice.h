#pragma once

// Which CPUs a container gets. Pure functions.

#include "agent/resources/pinning/topology.h"
#include "api/settings.h"

namespace podloop::pinning {

// `count` of `available`, or all of them if they are fewer.
IdSet PickCpus(const Topology& topology, const PinningSettings& options, const IdSet& available, size_t count);

// Those of `cpus` whose sibling threads are among them too.
IdSet WholeCores(const Topology& topology, const IdSet& cpus);

}  // namespace podloop::pinning
