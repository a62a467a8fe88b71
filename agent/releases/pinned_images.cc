#include "agent/releases/pinned_images.h"

namespace podloop {

Task<StringMap> ImagesToPin(ReleaseParts& parts, PodPtr pod, StringMap ids) {
  StringMap pins;
  for (const Container& container : pod->spec.containers) {
    if (!ids.contains(container.name)) continue;
    const auto then = co_await parts.host.image_id(ids[container.name]);
    if (!then) continue;
    const auto now = co_await parts.host.image_id(container.image);
    if (!now || *now != *then || container.pull_policy == PullPolicy::kAlways) pins[container.name] = *then;
  }
  co_return pins;
}

PodPtr WithImages(PodPtr pod, const StringMap& ids) {
  if (ids.empty()) return pod;
  auto pinned = std::make_shared<Pod>(*pod);
  for (Container& container : pinned->spec.containers) {
    if (const auto id = ids.find(container.name); id != ids.end()) {
      container.image = id->second;
      container.pull_policy = PullPolicy::kNever;
    }
  }
  return pinned;
}

}  // namespace podloop
