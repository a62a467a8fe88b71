#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "agent/plugins/registry/plugin_sockets.h"
#include "base/files.h"
#include "base/loop/async.h"
#include "base/loop/uv_loop.h"

namespace podloop {

// Tells of all the sockets in a folder and below it, at the start and after each change. Events are only hints: each
// leads to a walk, so a lost one or a moved folder needs no care of its own. It never removes anything.
class SocketWatch {
 public:
  SocketWatch(UvLoop& loop, std::string folder, std::function<void(const PluginSockets&)> on_walk);

 private:
  Status OpenInotify();
  void ReadEvents();
  Task<> WalkOnChanges();
  void DropWatchesBut(std::set<int> wanted);

  UvLoop& loop_;
  std::string folder_;
  std::function<void(const PluginSockets&)> on_walk_;
  std::shared_ptr<UniqueFd> inotify_ = std::make_shared<UniqueFd>();  // A walk may outlast this object.
  std::optional<FdWatch> readable_;
  int parent_watch_ = -1;
  std::set<int> folder_watches_;
  bool stale_ = true;
  Condition changed_;
  TaskGroup tasks_;
};

}  // namespace podloop
