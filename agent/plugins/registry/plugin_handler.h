#pragma once

// What each kind of plugin implements to hear of those that announce themselves in ROOT/plugins_registry.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/loop/task.h"
#include "base/result.h"

namespace podloop {

inline constexpr std::string_view kCsiPluginType = "CSIPlugin";
inline constexpr std::string_view kDevicePluginType = "DevicePlugin";
inline constexpr std::string_view kDraPluginType = "DRAPlugin";

// One instance of a plugin. While a plugin is replaced side by side, several have one name, and perhaps one endpoint.
struct Plugin {
  uint64_t id = 0;  // Of this try at registering. It is never used again.
  std::string type;
  std::string name;      // Not empty, and otherwise for the handler to check.
  std::string endpoint;  // The socket of its service.
  std::vector<std::string> versions;
};

class PluginHandler {
 public:
  virtual ~PluginHandler() = default;

  // Checks the name and the versions, and puts the instance to use in place of any other of its name. The plugin is
  // told of an error, and tried again after a back-off. The task needs a deadline of its own. It is cancelled if the
  // socket goes, and may run beside any other, so that a hung instance does not keep its replacement out.
  virtual Task<Status> Register(Plugin plugin) = 0;

  // Follows each Register once, unless the agent stops first: at once if that failed or was cancelled, and otherwise
  // when the socket is removed or replaced. A plugin that dies and leaves its socket stays registered.
  // `successor` is the instance of this name to use from now on: of those still registered, the one whose Register
  // succeeded last. It may be in use already. The plugin is gone only if it is null. A handler that
  // watches its instances itself may choose among them instead.
  virtual void Deregister(const Plugin& plugin, const Plugin* successor) = 0;
};

}  // namespace podloop
