#pragma once

#include <functional>

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/loop/interfaces/pod_sink.h"
#include "api/event.h"
#include "api/references.h"
#include "base/loop/checkpoints.h"
#include "status/status_manager.h"

namespace podloop {

// What the release stage asks of the machine.
struct ReleaseHost {
  // The id of a local image: kNotFound if it is absent, another error if the runtime does not answer.
  std::function<Task<Result<std::string>>(std::string image)> image_id;
  // ImagePuller::Ensure and ImagePuller::Forget.
  std::function<Task<Status>(PodPtr pod, std::string container)> ensure_image;
  std::function<void(const PodUid& uid)> forget_pulls;
  std::function<Task<Status>(PodPtr pod)> check_host_paths;
  // The end of an instance's log.
  std::function<Task<std::string>(PodPtr pod, Instance instance, int lines, size_t bytes)> last_log;
};

struct ReleaseParts {
  Loop& loop;
  Checkpoints& checkpoints;
  Recorder& recorder;
  PodSink& next;
  PodDirectory& pods;
  StatusManager& statuses;
  References& references;  // Those of file pods.
  ReleaseHost host;
};

}  // namespace podloop
