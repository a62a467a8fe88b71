#pragma once

#include <list>

#include "api/event.h"
#include "api/pod_facts.h"
#include "api/reason.h"
#include "api/references.h"
#include "base/loop/async.h"
#include "runtime/images/pull_queue.h"
#include "runtime/runtime.h"

namespace podloop {

class CredentialProviders;
class ImageGuard;
class PullAttempt;
struct Login;

// Gets containers their images: pull policy, back-off, the node's limits on pulls, and credentials.
class ImagePuller {
 public:
  // The node's Docker config file is looked for in `root_dir` first. With an empty one no file is read.
  // With no `guard`, any pod may use any image that is present.
  ImagePuller(Loop& loop, const ImageSettings& settings, std::string root_dir, Recorder& recorder,
              ImageGuard* guard = nullptr, CredentialProviders* providers = nullptr);

  // An Error's reason is the container's waiting reason. Call it again every few seconds while it fails: in back-off
  // that costs one ImageStatus and repeats no event, and an image that has been imported meanwhile is found.
  // `last_image_id` is what the container's last instance ran on.
  Task<Result<cri::Image>> Ensure(Runtime& runtime, References& references, PodPtr pod, ImageUse use,
                                  std::optional<cri::SandboxConfig> sandbox_config, std::string last_image_id = "");
  // Whether the image is present, and the pod may use it without a pull. It records no event.
  Task<bool> HasUsable(Runtime& runtime, References& references, PodPtr pod, ImageUse use);
  // The pods that wait for a credential provider, each with words that name it.
  std::vector<std::pair<PodPtr, std::string>> ProviderWaits() const;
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

  Task<bool> Admits(const Request& request, const Result<cri::Image>& present);
  Task<Result<cri::Image>> Pull(const Request& request, std::string_view remark);
  Task<std::vector<Login>> FindLogins(const Request& request);
  Error BackOff(const Request& request, const Error& cause);
  Error CannotInspect(const Request& request, const Error& cause);
  Error Refuse(const Request& request, std::string event_reason, Error error);
  void Record(const Request& request, Event::Kind kind, std::string reason, std::string message);
  void Clear(const Request& request);
  const Trouble* FindTrouble(const PodUid& pod, std::string_view image) const;

  Loop& loop_;
  std::string root_dir_;
  Recorder& recorder_;
  ImageGuard* guard_;
  CredentialProviders* providers_;
  PullQueue queue_;
  std::list<const PullAttempt*> attempts_;
  std::map<PodUid, std::map<std::string, Trouble, std::less<>>> troubles_;
  Broadcast<const std::string&> ensured_;
};

}  // namespace podloop
