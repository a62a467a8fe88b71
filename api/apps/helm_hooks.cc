#include "api/apps/helm_hooks.h"

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kHookEvents[] = {
    "pre-install", "pre-upgrade",  "post-install",  "post-upgrade", "crd-install",  "pre-delete",
    "post-delete", "pre-rollback", "post-rollback", "test",         "test-success", "test-failure",
};
constexpr std::span<const std::string_view> kEventsOfNoRelease = std::span(kHookEvents).subspan(5);

std::vector<std::string> HookEventsOf(JsonView metadata) {
  std::vector<std::string> events;
  for (const std::string_view event : Split(metadata["annotations"][kHookAnnotation].Text(), ',')) {
    if (!Trim(event).empty()) events.push_back(Lower(Trim(event)));
  }
  return events;
}

}  // namespace

HelmHook ReadHelmHook(JsonView metadata) {
  const std::vector<std::string> events = HookEventsOf(metadata);
  const auto has = [&](std::string_view event) { return std::ranges::count(events, event) > 0; };
  std::string_view weight = metadata["annotations"][kHookWeightAnnotation].Text();
  if (weight.starts_with('+')) weight.remove_prefix(1);
  return {.pre_install = has("pre-install"),
          .pre_upgrade = has("pre-upgrade"),
          .post_install = has("post-install"),
          .post_upgrade = has("post-upgrade"),
          .weight = ParseNumber<int>(weight).value_or(0)};
}

bool IsHookOfNoRelease(JsonView metadata) {
  const std::vector<std::string> events = HookEventsOf(metadata);
  return !events.empty() && std::ranges::all_of(events, [](std::string_view event) {
    return std::ranges::count(kEventsOfNoRelease, event) > 0;
  });
}

void CheckHelmHook(const Cursor& metadata) {
  for (const std::string& event : HookEventsOf(metadata.view())) {
    if (std::ranges::count(kHookEvents, event) > 0) continue;
    const std::string guess = DidYouMean(event, kHookEvents);
    return metadata["annotations"][kHookAnnotation].Fail("unknown hook " + Quoted(event) +
                                                         (guess.empty() ? "" : "; " + guess));
  }
}

}  // namespace podloop
