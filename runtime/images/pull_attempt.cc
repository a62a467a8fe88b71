#include "runtime/images/pull_attempt.h"

#include <fmt/core.h>

#include "api/reason.h"
#include "api/redaction.h"
#include "base/text.h"

namespace podloop {
namespace {

// No server is named: containerd drops credentials whose server is not, letter for letter, the host that it talks to.
std::optional<cri::Credentials> ForRuntime(const std::optional<Login>& login) {
  if (!login) return std::nullopt;
  return cri::Credentials{login->username, login->password, login->identity_token, login->registry_token, ""};
}

bool LeavesOutcomeUnknown(const Error& error) {
  return error.code == Code::kUnavailable || error.code == Code::kTimeout;
}

}  // namespace

PullAttempt::PullAttempt(Parts parts, PodPtr pod, std::string spelled, std::optional<cri::SandboxConfig> sandbox_config)
    : parts_(parts),
      pod_(std::move(pod)),
      spelled_(std::move(spelled)),
      name_(*ParseImageName(spelled_)),
      sandbox_config_(std::move(sandbox_config)) {}

Task<Result<cri::Image>> PullAttempt::Run(Keyring logins) {
  const bool has_providers = parts_.providers != nullptr && !parts_.providers->For(name_).empty();
  if (!logins.empty() || !has_providers) {
    if (auto outcome = co_await TryEach(std::move(logins))) co_return std::move(*outcome);
  }
  if (!has_providers) co_return failure_;
  inquiry_.emplace(parts_.loop, *parts_.providers, parts_.references, pod_, name_);
  while (!inquiry_->IsOver()) {
    Keyring provided = co_await inquiry_->Next();
    // Otherwise it goes on with no login: a public image need not wait for a provider that hangs.
    if (provided.empty() && has_tried_) continue;
    if (auto outcome = co_await TryEach(std::move(provided))) co_return std::move(*outcome);
  }
  for (const std::string& trouble : inquiry_->Troubles()) failure_.message += "; " + trouble;
  co_return failure_;
}

std::string PullAttempt::DescribeWait() const {
  const std::string wait = inquiry_ ? inquiry_->DescribeWait() : "";
  return wait.empty() ? "" : fmt::format("the pull of {} has been {}", spelled_, wait);
}

Task<std::optional<Result<cri::Image>>> PullAttempt::TryEach(Keyring logins) {
  Semaphore::Permit slot = co_await parts_.queue.AwaitSlot();
  // A pull that hangs must not keep every other pod from its image for hours.
  Timer turn_end(parts_.loop, [&slot] { slot.reset(); });
  turn_end.Start(10min);
  if (!std::exchange(has_tried_, true) && !parts_.queue.TakeToken()) co_return Error{"pull QPS exceeded"};
  began_at_ = parts_.loop.Now();
  if (logins.empty()) co_return co_await Try(std::nullopt);
  for (Login& login : logins) {
    if (auto outcome = co_await Try(std::move(login))) co_return outcome;
  }
  co_return std::nullopt;
}

Task<std::optional<Result<cri::Image>>> PullAttempt::Try(std::optional<Login> login) {
  // What anyone could pull needs no intent: if a crash makes it look preloaded, that gives nobody more.
  std::unique_ptr<PullRecords::Pull> intent;
  if (parts_.guard != nullptr && login && (login->secret || login->account)) {
    auto begun = co_await parts_.guard->BeginPrivatePull(parts_.runtime, spelled_);
    if (!begun) {
      NoteFailure(begun.error(), std::nullopt);
      co_return std::nullopt;
    }
    intent = std::move(*begun);
  }
  const auto id = co_await parts_.runtime.PullImage(*WithDefaultTag(spelled_), ForRuntime(login), sandbox_config_);
  if (!id) {
    if (intent && !LeavesOutcomeUnknown(id.error())) intent->End();
    NoteFailure(id.error(), login);
    co_return std::nullopt;
  }
  Result<cri::Image> image = co_await parts_.runtime.ImageStatus(*id);
  if (image.Is(Code::kNotFound)) co_return Error{"the image was removed as soon as it was pulled"};
  if (!image) co_return Error{image.error().message, image.error().code, Reason::kImageInspectError};
  if (parts_.guard == nullptr) co_return image;
  parts_.guard->records().Grant(*image, name_, login ? AccessThrough(*login) : Access{.everyone = true});
  if (intent) intent->End();
  intent.reset();
  co_await parts_.guard->records().Flush(image->id);
  co_return image;
}

void PullAttempt::NoteFailure(Error error, const std::optional<Login>& login) {
  if (login) {
    // The runtime passes on whatever the registry says.
    Redaction text(std::move(error.message));
    for (const std::string* secret : {&login->password, &login->identity_token, &login->registry_token}) {
      if (!secret->empty()) text.Hide(*secret);
    }
    text.Hide(EncodeBase64(login->username + ":" + login->password));
    error.message = text.Text();
  }
  if (failure_.message.find(error.message) != std::string::npos) return;
  failure_ = {failure_.message + (failure_.message.empty() ? "" : "; ") + error.message, error.code};
}

}  // namespace podloop
