#pragma once

#include "runtime/images/image_guard.h"
#include "runtime/images/provider_inquiry.h"
#include "runtime/images/pull_queue.h"

namespace podloop {

// One attempt to pull one image. As the kubelet does, it tries each login in turn, and none only if there is none.
// Providers come last, and are not run for a pod that gets its image without them.
class PullAttempt {
 public:
  struct Parts {
    Loop& loop;
    Runtime& runtime;
    References& references;
    PullQueue& queue;
    ImageGuard* guard;
    CredentialProviders* providers;
  };

  // `spelled` is a valid image name.
  PullAttempt(Parts parts, PodPtr pod, std::string spelled, std::optional<cri::SandboxConfig> sandbox_config);

  // `logins` are the pod's and the node's. The reason kImageInspectError means that the pull itself succeeded.
  Task<Result<cri::Image>> Run(Keyring logins);
  const PodPtr& pod() const { return pod_; }
  // When its turn came.
  TimePoint began_at() const { return began_at_; }
  // Empty unless it waits for a provider.
  std::string DescribeWait() const;

 private:
  // These give nothing if the next login is to be tried.
  Task<std::optional<Result<cri::Image>>> TryEach(Keyring logins);
  Task<std::optional<Result<cri::Image>>> Try(std::optional<Login> login);
  void NoteFailure(Error error, const std::optional<Login>& login);

  Parts parts_;
  PodPtr pod_;
  std::string spelled_;
  ImageName name_;
  std::optional<cri::SandboxConfig> sandbox_config_;
  std::optional<ProviderInquiry> inquiry_;
  bool has_tried_ = false;
  TimePoint began_at_;
  Error failure_;
};

}  // namespace podloop
