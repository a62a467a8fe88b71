#pragma once

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/resources/allocators.h"
#include "base/rpc/service.h"

namespace podloop {

// The kubelet's pod-resources API. The arguments must outlive it.
rpc::Service PodResourcesService(Loop& loop, const PodDirectory& pods, const Allocators& allocators);

}  // namespace podloop
