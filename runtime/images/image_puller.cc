#include "runtime/images/image_puller.h"

#include <fmt/core.h>

#include "base/text.h"
#include "runtime/images/docker_config.h"
#include "runtime/images/pull_attempt.h"
#include "runtime/images/pull_secrets.h"

namespace podloop {
namespace {

constexpr Duration kFirstPullBackOff = 10s;
constexpr Duration kLongestPullBackOff = 300s;
constexpr Duration kPullBackOffReset = 600s;
constexpr std::string_view kWithheldRemark =
    "; the copy on this machine is only for pods whose credentials are known to pull it";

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
  const ImageUse& use;
  std::optional<cri::SandboxConfig> sandbox_config;
  std::string last_image_id{};
};

ImagePuller::ImagePuller(Loop& loop, const ImageSettings& settings, std::string root_dir, Recorder& recorder,
                         ImageGuard* guard, CredentialProviders* providers)
    : loop_(loop),
      root_dir_(std::move(root_dir)),
      recorder_(recorder),
      guard_(guard),
      providers_(providers),
      queue_(loop, settings) {}

Task<Result<cri::Image>> ImagePuller::Ensure(Runtime& runtime, References& references, PodPtr pod, ImageUse use,
                                             std::optional<cri::SandboxConfig> sandbox_config,
                                             std::string last_image_id) {
  const Request request{runtime, references, pod, use, std::move(sandbox_config), std::move(last_image_id)};
  const std::string& image = use.image;
  const auto name = WithDefaultTag(image);
  if (!name) {
    co_return Refuse(request, "InspectFailed",
                     {fmt::format("Failed to apply default image tag \"{}\": {}", image, name.error().message),
                      Code::kInvalid, Reason::kInvalidImageName});
  }

  std::string_view remark;
  if (use.pull_policy != PullPolicy::kAlways) {
    auto present = co_await runtime.ImageStatus(*name);
    if (co_await Admits(request, present)) {
      Clear(request);
      ensured_.Send(present->id);
      Record(request, Event::Kind::kNormal, "Pulled",
             fmt::format("Container image \"{}\" already present on machine", image));
      co_return present;
    }
    if (!present && !present.Is(Code::kNotFound)) co_return CannotInspect(request, present.error());
    // A cluster's tenant is not told which private images the node has.
    if (present && pod->IsStatic()) remark = kWithheldRemark;
  }
  if (use.pull_policy == PullPolicy::kNever) {
    co_return Refuse(request, "ErrImageNeverPull",
                     {fmt::format("Container image \"{}\" is not present with pull policy of Never{}", image, remark),
                      Code::kNotFound, Reason::kErrImageNeverPull});
  }
  if (RetryAt(pod->uid, image)) {
    const Error& cause = FindTrouble(pod->uid, image)->pull_error;
    co_return Refuse(request, "BackOff",
                     {fmt::format("Back-off pulling image \"{}\": {}: {}", image, Name(cause.reason), cause.message),
                      Code::kFailed, Reason::kImagePullBackOff});
  }
  co_return co_await Pull(request, remark);
}

Task<bool> ImagePuller::HasUsable(Runtime& runtime, References& references, PodPtr pod, ImageUse use) {
  const Request request{runtime, references, pod, use, std::nullopt};
  const auto name = WithDefaultTag(request.use.image);
  if (!name) co_return false;
  const auto present = co_await runtime.ImageStatus(*name);
  co_return co_await Admits(request, present);
}

Task<bool> ImagePuller::Admits(const Request& request, const Result<cri::Image>& present) {
  if (guard_ == nullptr) co_return static_cast<bool>(present);
  const std::string& image = request.use.image;
  if (present.Is(Code::kNotFound)) guard_->records().NoteAbsent(image);
  if (!present) co_return false;
  if (guard_->StaysOpenTo(*present, request.last_image_id)) co_return true;
  co_return co_await guard_->Admits(request.runtime, request.references, request.pod, image, *present);
}

Task<Result<cri::Image>> ImagePuller::Pull(const Request& request, std::string_view remark) {
  const std::string& image = request.use.image;
  Record(request, Event::Kind::kNormal, "Pulling", fmt::format("Pulling image \"{}\"", image));
  const TimePoint asked = loop_.Now();
  // Before taking a slot: a Secret can be slow to come.
  Keyring logins = co_await FindLogins(request);
  PullAttempt attempt({loop_, request.runtime, request.references, queue_, guard_, providers_}, request.pod, image,
                      request.sandbox_config);
  const auto unlist = [this, place = attempts_.insert(attempts_.end(), &attempt)](void*) { attempts_.erase(place); };
  const std::unique_ptr<void, decltype(unlist)> listing(&attempt, unlist);
  auto present = co_await attempt.Run(std::move(logins));
  if (!present) {
    const Error& error = present.error();
    if (error.reason == Reason::kImageInspectError) co_return CannotInspect(request, error);
    co_return BackOff(request, Reworded(error, error.message + std::string(remark)));
  }
  Clear(request);
  ensured_.Send(present->id);
  const auto since = [&](TimePoint start) {
    return FormatDuration(std::chrono::round<std::chrono::milliseconds>(loop_.Now() - start));
  };
  Record(request, Event::Kind::kNormal, "Pulled",
         fmt::format("Successfully pulled image \"{}\" in {} ({} including waiting). Image size: {} bytes.", image,
                     since(attempt.began_at()), since(asked), present->size_bytes));
  co_return present;
}

// What cannot be read is reported and skipped, since the image may need no login.
Task<Keyring> ImagePuller::FindLogins(const Request& request) {
  const PullSecrets secrets = co_await ReadPullSecrets(request.references, request.pod);
  if (!secrets.unusable.empty()) {
    Record(request, Event::Kind::kWarning, "FailedToRetrieveImagePullSecret",
           fmt::format("Unable to retrieve some image pull secrets ({}); attempting to pull the image may not succeed.",
                       Join(secrets.unusable, ", ")));
  }
  const ImageName image = *ParseImageName(request.use.image);
  Keyring found = Matching(secrets.logins, image);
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

std::vector<std::pair<PodPtr, std::string>> ImagePuller::ProviderWaits() const {
  std::vector<std::pair<PodPtr, std::string>> waits;
  for (const PullAttempt* attempt : attempts_) {
    if (std::string wait = attempt->DescribeWait(); !wait.empty()) waits.emplace_back(attempt->pod(), std::move(wait));
  }
  return waits;
}

Error ImagePuller::BackOff(const Request& request, const Error& cause) {
  Trouble& trouble = troubles_[request.pod->uid][request.use.image];
  const bool fresh = trouble.back_off == 0s || loop_.Now() - trouble.failed_at > kPullBackOffReset;
  trouble = {.pull_error = PullFailure(cause),
             .failed_at = loop_.Now(),
             .back_off = fresh ? kFirstPullBackOff : std::min(trouble.back_off * 2, kLongestPullBackOff)};
  Error error = trouble.pull_error;
  Record(request, Event::Kind::kWarning, "Failed",
         fmt::format("Failed to pull image \"{}\": {}", request.use.image, cause.message));
  return error;
}

Error ImagePuller::CannotInspect(const Request& request, const Error& cause) {
  return Refuse(request, "InspectFailed",
                {fmt::format("Failed to inspect image \"{}\": {}", request.use.image, cause.message), cause.code,
                 Reason::kImageInspectError});
}

// Records an event unless it would repeat the last.
Error ImagePuller::Refuse(const Request& request, std::string event_reason, Error error) {
  Trouble& trouble = troubles_[request.pod->uid][request.use.image];
  if (std::exchange(trouble.reported, error.reason) != error.reason) {
    const Event::Kind kind = error.reason == Reason::kImagePullBackOff ? Event::Kind::kNormal : Event::Kind::kWarning;
    Record(request, kind, std::move(event_reason), error.message);
  }
  return error;
}

void ImagePuller::Record(const Request& request, Event::Kind kind, std::string reason, std::string message) {
  recorder_.Send(request.pod.get(), {kind, std::move(reason), std::move(message), request.use.container});
}

void ImagePuller::Clear(const Request& request) {
  const auto pod = troubles_.find(request.pod->uid);
  if (pod == troubles_.end()) return;
  pod->second.erase(request.use.image);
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
