#pragma once

#include "agent/plugins/pod_resources/pod_resources.pb.h"
#include "base/rpc/method.h"

namespace podloop::podresources {

inline constexpr rpc::Method<rpc::Empty, AllPods> kList{"/v1.PodResourcesLister/List"};
inline constexpr rpc::Method<PodName, OnePod> kGet{"/v1.PodResourcesLister/Get"};
inline constexpr rpc::Method<rpc::Empty, Allocatable> kGetAllocatable{"/v1.PodResourcesLister/GetAllocatableResources"};

}  // namespace podloop::podresources
