#include "agent/releases/image_check.h"

#include <fmt/format.h>

namespace podloop {
namespace {

constexpr Duration kSlowPull = 1s;
constexpr Duration kImportLookPeriod = 2s;

}  // namespace

Task<Status> ImageCheck::Check(PodPtr pod, ImageUse use) {
  const auto local = co_await host_.image_id(use.image);
  if (local.Is(Code::kUnavailable) || local.Is(Code::kTimeout)) {
    co_return Error{local.error().message, local.error().code, Reason::kRuntimeUnavailable};
  }
  // With Always, a local copy is of no use to the new pod unless the registry answers too.
  const bool always = use.pull_policy == PullPolicy::kAlways;
  if (local && (!always || pulled_.contains(use.image))) {
    if (always) co_return {};
    const bool usable = co_await MayUse(pod, use);
    if (usable) co_return {};
  }
  // In back-off the answer comes at once, and the last error stays on show.
  Timer slow(loop_, [&] { show_({Reason::kPulling, fmt::format("pulling image \"{}\"", use.image)}); });
  slow.Start(kSlowPull);
  Task<Status> pull = host_.ensure_image(pod, use);
  const Status pulled =
      always ? co_await pull : (co_await Unless(loop_, AwaitImport(pod, use), std::move(pull))).value_or(Status());
  if (pulled) pulled_.insert(use.image);
  co_return pulled;
}

Task<bool> ImageCheck::MayUse(PodPtr pod, ImageUse use) {
  if (!host_.may_use_image) co_return true;
  co_return co_await host_.may_use_image(pod, std::move(use));
}

// A pull from a registry that is out of reach can hang for minutes.
Task<> ImageCheck::AwaitImport(PodPtr pod, ImageUse use) {
  while (true) {
    co_await Sleep(loop_, kImportLookPeriod);
    const auto local = co_await host_.image_id(use.image);
    if (!local) continue;
    const bool usable = co_await MayUse(pod, use);
    if (usable) co_return;
  }
}

}  // namespace podloop
