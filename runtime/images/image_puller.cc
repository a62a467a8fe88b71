#include "runtime/images/image_puller.h"

#include <fmt/core.h>

#include <limits>

#include "base/text.h"
#include "runtime/images/credentials.h"

namespace podloop {
namespace {

constexpr Duration kFirstPullBackOff = 10s;
constexpr Duration kLongestPullBackOff = 300s;
constexpr Duration kPullBackOffReset = 600s;

Error PullFailure(Error error) {
  error.reason = Reason::kErrImagePull;
  for (const Reason reason : {Reason::kRegistryUnavailable, Reason::kSignatureValidationFailed}) {
    if (error.message.starts_with(Name(reason))) error.reason = reason;
  }
  return error;
}

}  // namespace

// Lives in the frame of Ensure.
struct ImagePuller::Request {
  Runtime& runtime;
  References& references;
  PodPtr pod;
  const Container& container;
  std::optional<cri::SandboxConfig> sandbox_config;
};

ImagePuller::ImagePuller(Loop& loop, ImageSettings settings, std::string root_dir, Recorder& recorder)
    : loop_(loop),
      settings_(std::move(settings)),
      root_dir_(std::move(root_dir)),
      recorder_(recorder),
      slots_(loop, settings_.max_parallel_pulls > 0 ? settings_.max_parallel_pulls : std::numeric_limits<int>::max()),
      tokens_(settings_.pull_burst),
      tokens_at_(loop.Now()) {}

Task<Result<cri::Image>> ImagePuller::Ensure(Runtime& runtime, References& references, PodPtr pod,
                                             std::string container, std::optional<cri::SandboxConfig> sandbox_config) {
  const Container* spec = pod->FindContainer(container);
  if (spec == nullptr) co_return Error{"the pod has no container " + container, Code::kInvalid};
  const Request request{runtime, references, pod, *spec, std::move(sandbox_config)};
  const std::string& image = spec->image;
  const auto name = WithDefaultTag(image);
  if (!name) {
    co_return Refuse(request, "InspectFailed",
                     {fmt::format("Failed to apply default image tag \"{}\": {}", image, name.error().message),
                      Code::kInvalid, Reason::kInvalidImageName});
  }

  if (spec->pull_policy != PullPolicy::kAlways) {
    auto present = co_await runtime.ImageStatus(*name);
    if (present) {
      Clear(request);
      ensured_.Send(present->id);
      Record(request, Event::Kind::kNormal, "Pulled",
             fmt::format("Container image \"{}\" already present on machine", image));
      co_return present;
    }
    if (!present.Is(Code::kNotFound)) co_return CannotInspect(request, present.error());
  }
  if (spec->pull_policy == PullPolicy::kNever) {
    co_return Refuse(request, "ErrImageNeverPull",
                     {fmt::format("Container image \"{}\" is not present with pull policy of Never", image),
                      Code::kNotFound, Reason::kErrImageNeverPull});
  }
  if (RetryAt(pod->uid, image)) {
    const Error& cause = FindTrouble(pod->uid, image)->pull_error;
    co_return Refuse(request, "BackOff",
                     {fmt::format("Back-off pulling image \"{}\": {}: {}", image, Name(cause.reason), cause.message),
                      Code::kFailed, Reason::kImagePullBackOff});
  }
  co_return co_await Pull(request, *name);
}

Task<Result<cri::Image>> ImagePuller::Pull(const Request& request, const std::string& name) {
  const std::string& image = request.container.image;
  Record(request, Event::Kind::kNormal, "Pulling", fmt::format("Pulling image \"{}\"", image));
  const TimePoint asked = loop_.Now();
  // Before taking a slot: a Secret can be slow to come.
  const Keyring keyring = co_await FindCredentials(request, name);
  Semaphore::Permit slot = co_await slots_.Acquire();
  // A pull that hangs must not keep every other pod from its image for hours.
  Timer turn_end(loop_, [&slot] { slot.reset(); });
  turn_end.Start(10min);
  if (!TakeToken()) co_return BackOff(request, {"pull QPS exceeded"});
  const TimePoint began = loop_.Now();
  const auto pulled = co_await PullWith(request, name, keyring);
  if (!pulled) co_return BackOff(request, pulled.error());

  auto present = co_await request.runtime.ImageStatus(*pulled);
  if (present.Is(Code::kNotFound)) co_return BackOff(request, {"the image was removed as soon as it was pulled"});
  if (!present) co_return CannotInspect(request, present.error());
  Clear(request);
  ensured_.Send(present->id);
  const auto since = [&](TimePoint start) {
    return FormatDuration(std::chrono::round<std::chrono::milliseconds>(loop_.Now() - start));
  };
  Record(request, Event::Kind::kNormal, "Pulled",
         fmt::format("Successfully pulled image \"{}\" in {} ({} including waiting). Image size: {} bytes.", image,
                     since(began), since(asked), present->size_bytes));
  co_return present;
}

// As the kubelet does: each login in turn, and anonymously only if there is none.
Task<Result<std::string>> ImagePuller::PullWith(const Request& request, const std::string& name,
                                                const std::vector<cri::Credentials>& keyring) {
  if (keyring.empty()) co_return co_await request.runtime.PullImage(name, {}, request.sandbox_config);
  Error failure;
  for (cri::Credentials credentials : keyring) {
    // containerd drops credentials whose server is not, letter for letter, the host that it talks to.
    credentials.server.clear();
    auto pulled = co_await request.runtime.PullImage(name, std::move(credentials), request.sandbox_config);
    if (pulled) co_return pulled;
    if (failure.message.find(pulled.error().message) != std::string::npos) continue;
    failure = {failure.message + (failure.message.empty() ? "" : "; ") + pulled.error().message, pulled.error().code};
  }
  co_return failure;
}

// What cannot be read is reported and skipped, since the image may need no login.
Task<std::vector<cri::Credentials>> ImagePuller::FindCredentials(const Request& request, const std::string& name) {
  Keyring secrets;
  std::vector<std::string> unusable;
  for (const std::string& secret_name : request.pod->spec.image_pull_secrets) {
    const auto secret = co_await request.references.Data(request.pod, DataKind::kSecret, secret_name);
    const auto keyring = secret ? ParsePullSecret(**secret) : secret.error();
    if (keyring) {
      secrets.insert(secrets.end(), keyring->begin(), keyring->end());
    } else {
      unusable.push_back(secret_name + ": " + keyring.error().message);
    }
  }
  if (!unusable.empty()) {
    Record(request, Event::Kind::kWarning, "FailedToRetrieveImagePullSecret",
           fmt::format("Unable to retrieve some image pull secrets ({}); attempting to pull the image may not succeed.",
                       Join(unusable, ", ")));
  }
  const ImageName image = *ParseImageName(name);
  Keyring found = Matching(secrets, image);
  if (root_dir_.empty()) co_return found;
  const auto node = co_await Offload(loop_, [root_dir = root_dir_] { return ReadNodeKeyring(root_dir); });
  if (node) {
    std::ranges::move(Matching(*node, image), std::back_inserter(found));
  } else {
    Record(request, Event::Kind::kWarning, "FailedToReadDockerConfig",
           "Unable to use the node's registry credentials: " + node.error().message);
  }
  co_return found;
}

bool ImagePuller::TakeToken() {
  if (settings_.pulls_per_second <= 0) return true;
  const double earned = ToSeconds(loop_.Now() - tokens_at_) * settings_.pulls_per_second;
  tokens_ = std::min<double>(tokens_ + earned, std::max(settings_.pull_burst, 1));
  tokens_at_ = loop_.Now();
  if (tokens_ < 1) return false;
  --tokens_;
  return true;
}

Error ImagePuller::BackOff(const Request& request, const Error& cause) {
  Trouble& trouble = troubles_[request.pod->uid][request.container.image];
  const bool fresh = trouble.back_off == 0s || loop_.Now() - trouble.failed_at > kPullBackOffReset;
  trouble = {.pull_error = PullFailure(cause),
             .failed_at = loop_.Now(),
             .back_off = fresh ? kFirstPullBackOff : std::min(trouble.back_off * 2, kLongestPullBackOff)};
  Error error = trouble.pull_error;
  Record(request, Event::Kind::kWarning, "Failed",
         fmt::format("Failed to pull image \"{}\": {}", request.container.image, cause.message));
  return error;
}

Error ImagePuller::CannotInspect(const Request& request, const Error& cause) {
  return Refuse(request, "InspectFailed",
                {fmt::format("Failed to inspect image \"{}\": {}", request.container.image, cause.message), cause.code,
                 Reason::kImageInspectError});
}

// Records an event unless it would repeat the last.
Error ImagePuller::Refuse(const Request& request, std::string event_reason, Error error) {
  Trouble& trouble = troubles_[request.pod->uid][request.container.image];
  if (std::exchange(trouble.reported, error.reason) != error.reason) {
    const Event::Kind kind = error.reason == Reason::kImagePullBackOff ? Event::Kind::kNormal : Event::Kind::kWarning;
    Record(request, kind, std::move(event_reason), error.message);
  }
  return error;
}

void ImagePuller::Record(const Request& request, Event::Kind kind, std::string reason, std::string message) {
  recorder_.Send(request.pod.get(), {kind, std::move(reason), std::move(message), request.container.name});
}

void ImagePuller::Clear(const Request& request) {
  const auto pod = troubles_.find(request.pod->uid);
  if (pod == troubles_.end()) return;
  pod->second.erase(request.container.image);
  if (pod->second.empty()) troubles_.erase(pod);
}

const ImagePuller::Trouble* ImagePuller::FindTrouble(const PodUid& pod, std::string_view image) const {
  const auto images = troubles_.find(pod);
  if (images == troubles_.end()) return nullptr;
  const auto trouble = images->second.find(image);
  return trouble == images->second.end() ? nullptr : &trouble->second;
}

std::optional<TimePoint> ImagePuller::RetryAt(const PodUid& pod, std::string_view image) const {
  const Trouble* trouble = FindTrouble(pod, image);
  if (trouble == nullptr || trouble->failed_at + trouble->back_off <= loop_.Now()) return std::nullopt;
  return trouble->failed_at + trouble->back_off;
}

void ImagePuller::Forget(const PodUid& pod) { troubles_.erase(pod); }

}  // namespace podloop
