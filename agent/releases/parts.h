#pragma once

#include <functional>
#include <set>

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/loop/interfaces/pod_edit.h"
#include "agent/loop/interfaces/pod_sink.h"
#include "api/event.h"
#include "api/pod_facts.h"
#include "api/references.h"
#include "base/loop/checkpoints.h"
#include "runtime/cri_types.h"
#include "status/status_manager.h"

namespace podloop {

// What the release stage asks of the machine.
struct ReleaseHost {
  // The id of a local image: kNotFound if it is absent, another error if the runtime does not answer.
  std::function<Task<Result<std::string>>(std::string image)> image_id;
  // ImagePuller::Ensure and ImagePuller::Forget.
  std::function<Task<Status>(PodPtr pod, ImageUse use)> ensure_image;
  std::function<void(const PodUid& uid)> forget_pulls;
  std::function<Task<Status>(PodPtr pod)> check_host_paths;
  // The end of an instance's log.
  std::function<Task<std::string>(PodPtr pod, Instance instance, int lines, size_t bytes)> last_log;
  // Core::JudgeEdits.
  std::function<Refusals(std::span<const PodEdit> settled, std::span<const PodEdit> edits)> judge_edits{};
  // Asks the runtime how it is.
  std::function<Task<Result<cri::RuntimeStatus>>()> runtime_status{};
  // The pod's source has dropped the object, and serves it for a moment in case it comes back.
  std::function<bool(const Pod& pod, DataKind kind, const std::string& name)> is_leaving{};
  // False if the pod's source, though not heard in full, is sure not to want it.
  std::function<bool(const Pod& pod)> may_be_wanted{};
  // The pod's file is not finished, so its earlier version is in use.
  std::function<bool(const Pod& pod)> is_being_written{};
  // ImagePuller::HasUsable. Without it, any pod may use any image that is present.
  std::function<Task<bool>(PodPtr pod, ImageUse use)> may_use_image{};
};

struct ReleaseParts {
  Loop& loop;
  Checkpoints& checkpoints;
  Recorder& recorder;
  PodSink& next;
  PodDirectory& pods;
  StatusManager& statuses;
  References& references;  // What the static sources hold now.
  ReleaseHost host;
  std::set<Source> sources{Source::kFile};  // The static ones that are configured.
};

}  // namespace podloop
