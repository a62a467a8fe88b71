#pragma once

#include <memory>

#include "agent/apps/interfaces/app_sink.h"
#include "api/settings.h"
#include "base/loop/checkpoints.h"
#include "base/loop/uv_loop.h"

namespace podloop {

struct AppFolderPeriods {
  Duration quiet = 2s;      // How long a folder must rest before it is read.
  Duration grace = 10s;     // How long one that has gone or is empty may take to come back.
  Duration patience = 30s;  // How long one may be written to, or not answer, before that is its error.
};

// Tells `sink` what the sub-folders of the apps' folder hold, as they change. It says nothing before the loop runs.
class AppFolder {
 public:
  AppFolder(UvLoop& loop, const SourceSettings& settings, Checkpoints& checkpoints, AppSink& sink,
            AppFolderPeriods periods = {});
  ~AppFolder();

  // Reads that app now, or lists it as gone now, and returns when the sink has been told. If it is being written to or
  // its disk does not answer, the sink is told that. An empty name looks at all now, but lets each rest for its quiet
  // time, and deletes none early.
  Task<> Rescan(std::string name);

 private:
  class Watcher;
  std::unique_ptr<Watcher> watcher_;
};

}  // namespace podloop
