#pragma once

#include "agent/plugins/devices/device_plugin.pb.h"
#include "base/rpc/method.h"

namespace podloop::deviceplugin {

inline constexpr rpc::Method<Registration, rpc::Empty> kRegister{"/v1beta1.Registration/Register"};

inline constexpr rpc::Method<rpc::Empty, Options> kGetOptions{"/v1beta1.DevicePlugin/GetDevicePluginOptions"};
inline constexpr rpc::StreamingMethod<rpc::Empty, Listing> kListAndWatch{"/v1beta1.DevicePlugin/ListAndWatch"};
inline constexpr rpc::Method<Choices, IdsByContainer> kGetPreferred{"/v1beta1.DevicePlugin/GetPreferredAllocation"};
inline constexpr rpc::Method<IdsByContainer, Grants> kAllocate{"/v1beta1.DevicePlugin/Allocate"};
inline constexpr rpc::Method<Ids, rpc::Empty> kPreStart{"/v1beta1.DevicePlugin/PreStartContainer"};

}  // namespace podloop::deviceplugin
