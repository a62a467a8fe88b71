#pragma once

#include "api/event.h"
#include "api/reason.h"
#include "api/references.h"
#include "base/loop/async.h"
#include "runtime/runtime.h"

namespace podloop {

// Gets containers their images: pull policy, back-off, the node's limits on pulls, and credentials.
class ImagePuller {
 public:
  // The node's Docker config file is looked for in `root_dir` first. With an empty one no file is read.
  ImagePuller(Loop& loop, ImageSettings settings, std::string root_dir, Recorder& recorder);

  // An Error's reason is the container's waiting reason. Call it again every few seconds while it fails: in back-off
  // that costs one ImageStatus and repeats no event, and an image that has been imported meanwhile is found.
  Task<Result<cri::Image>> Ensure(Runtime& runtime, References& references, PodPtr pod, std::string container,
                                  std::optional<cri::SandboxConfig> sandbox_config);
  // When the back-off of `image`, as the spec spells it, ends; nothing if there is none.
  std::optional<TimePoint> RetryAt(const PodUid& pod, std::string_view image) const;
  void Forget(const PodUid& pod);
  // Hears the id of each image that Ensure finds or pulls.
  [[nodiscard]] Subscription OnEnsured(std::function<void(const std::string& id)> listener) {
    return ensured_.Subscribe(std::move(listener));
  }

 private:
  struct Request;
  // What has gone wrong with one image of one pod.
  struct Trouble {
    Error pull_error;
    TimePoint failed_at;
    Duration back_off{};  // 0 until a pull has failed.
    Reason reported{};    // The waiting reason of the last event.
  };

  Task<Result<cri::Image>> Pull(const Request& request, const std::string& name);
  Task<Result<std::string>> PullWith(const Request& request, const std::string& name,
                                     const std::vector<cri::Credentials>& keyring);
  Task<std::vector<cri::Credentials>> FindCredentials(const Request& request, const std::string& name);
  bool TakeToken();
  Error BackOff(const Request& request, const Error& cause);
  Error CannotInspect(const Request& request, const Error& cause);
  Error Refuse(const Request& request, std::string event_reason, Error error);
  void Record(const Request& request, Event::Kind kind, std::string reason, std::string message);
  void Clear(const Request& request);
  const Trouble* FindTrouble(const PodUid& pod, std::string_view image) const;

  Loop& loop_;
  ImageSettings settings_;
  std::string root_dir_;
  Recorder& recorder_;
  Semaphore slots_;
  double tokens_;
  TimePoint tokens_at_;
  std::map<PodUid, std::map<std::string, Trouble, std::less<>>> troubles_;
  Broadcast<const std::string&> ensured_;
};

}  // namespace podloop
