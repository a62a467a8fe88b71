#pragma once

#include <functional>
#include <optional>

#include "base/files.h"
#include "base/loop/uv_loop.h"

namespace podloop {

// Calls back when the kernel tells of a change to an address, a default route or the hosts file. If it will not tell,
// as when inotify's limits are reached, calls back every 10 s.
class NetworkWatch {
 public:
  NetworkWatch(UvLoop& loop, std::function<void()> on_change, std::string hosts_file = "/etc/hosts");

 private:
  Status WatchRoutes(UvLoop& loop);
  Status WatchHostsFile(UvLoop& loop);
  void ReadRoutes();
  void ReadHostsEvents();

  std::function<void()> on_change_;
  std::string hosts_file_;
  UniqueFd netlink_;
  UniqueFd inotify_;
  int folder_watch_ = -1;
  std::optional<FdWatch> netlink_watch_;
  std::optional<FdWatch> inotify_watch_;
  Timer poll_;
};

}  // namespace podloop
