#pragma once

#include "agent/plugins/registry/plugin_handler.h"
#include "base/rpc/on_demand_server.h"

namespace podloop {

// Whether something listens on kubelet.sock in `folder`, whose plugins are then that agent's.
bool HasDevicePluginAgent(const std::string& folder);

// Removes every socket in `folder`, which is how plugins learn that they must register again, and then takes their
// calls on kubelet.sock. It blocks, so it is for start-up. `handler` must outlive the server.
Result<std::unique_ptr<rpc::OnDemandServer>> ServeDeviceRegistration(UvLoop& loop, const std::string& folder,
                                                                     PluginHandler& handler);

}  // namespace podloop
