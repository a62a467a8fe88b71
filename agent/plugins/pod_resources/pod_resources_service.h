#pragma once

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/resources/allocators.h"
#include "base/rpc/on_demand_server.h"

namespace podloop {

// The kubelet's pod-resources API. The arguments must outlive it.
rpc::Service PodResourcesService(Loop& loop, const PodDirectory& pods, const Allocators& allocators);
// Null if the socket cannot be had, which keeps no pod from running.
std::unique_ptr<rpc::OnDemandServer> ServePodResources(UvLoop& loop, const std::string& root_dir,
                                                       const PodDirectory& pods, const Allocators& allocators);

}  // namespace podloop
