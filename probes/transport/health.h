#pragma once

#include "base/rpc/method.h"
#include "probes/transport/health.pb.h"

namespace podloop::health {

inline constexpr rpc::Method<Request, Reply> kCheck{"/grpc.health.v1.Health/Check"};

}  // namespace podloop::health
