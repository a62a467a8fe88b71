#pragma once

#include "agent/app/event_log.h"
#include "api/node.h"
#include "api/settings.h"
#include "base/loop/disk_reserve.h"
#include "base/loop/uv_loop.h"
#include "runtime/mounters/mount_tools.h"
#include "runtime/spec/pod_paths.h"
#include "status/status_manager.h"

namespace podloop {

// What every group of the agent's parts is built on. Only the wiring in this folder sees it whole.
struct NodeBasics {
  UvLoop& loop;
  const Settings& settings;
  NodeFacts node;
  Recorder recorder;
  Subscription event_log = recorder.Subscribe(LogEvent);
  Checkpoints checkpoints{loop, CheckpointFolderWithReserve(StateFolder(settings.paths))};
  StatusManager statuses{loop};

  RunProgram Programs() {
    return [this](Command command) { return RunCommand(loop, std::move(command)); };
  }
};

}  // namespace podloop
