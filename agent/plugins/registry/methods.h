#pragma once

#include "agent/plugins/registry/registration.pb.h"
#include "base/rpc/method.h"

namespace podloop::registration {

inline constexpr rpc::Method<rpc::Empty, Info> kGetInfo{"/pluginregistration.Registration/GetInfo"};
inline constexpr rpc::Method<Verdict, rpc::Empty> kNotify{"/pluginregistration.Registration/NotifyRegistrationStatus"};

}  // namespace podloop::registration
