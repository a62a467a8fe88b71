#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/loop/task.h"
#include "base/result.h"

namespace podloop {

class UvLoop;

using DeviceIds = std::set<std::string>;

struct ListedDevice {
  bool healthy = false;
  std::vector<int64_t> numa_nodes{};
  bool operator==(const ListedDevice&) const = default;
};
using DeviceList = std::map<std::string, ListedDevice>;  // By id.

struct DevicePluginOptions {
  bool wants_pre_start = false;
  bool has_preferences = false;
};

// One container's share is to be `size` of `available`, with all of `included` among them.
struct DeviceWish {
  DeviceIds available;
  DeviceIds included;
  size_t size = 0;
};

// One instance of a device plugin. All but ListAndWatch have a deadline. Errors have the codes of base/rpc/answer.h.
class DevicePlugin {
 public:
  virtual ~DevicePlugin() = default;

  virtual Task<Result<DevicePluginOptions>> GetOptions() = 0;
  virtual Task<Status> ListAndWatch(std::function<void(DeviceList)> on_list) = 0;
  virtual Task<Result<std::vector<std::string>>> GetPreferredAllocation(DeviceWish wish) = 0;
  // The bytes of a grant; see grant.h.
  virtual Task<Result<std::string>> Allocate(DeviceIds ids) = 0;
  virtual Task<Status> PreStartContainer(DeviceIds ids) = 0;
};

using DevicePluginAt = std::function<std::shared_ptr<DevicePlugin>(const std::string& socket)>;

DevicePluginAt GrpcDevicePlugins(UvLoop& loop);

}  // namespace podloop
