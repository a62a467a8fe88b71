#include "agent/releases/history.h"

#include <fmt/format.h>

#include "api/schema/pod_codec.h"
#include "base/log.h"

namespace podloop {

json::value StoreRelease(const Ledger& ledger, const PodPtr& running) {
  json::object stored = StoreLedger(ledger);
  if (running) stored["manifest"] = StorePod(*running);
  return stored;
}

StoredRelease LoadRelease(JsonView stored) {
  StoredRelease release{LoadLedger(stored), nullptr};
  if (release.ledger.running == 0) return release;
  if (const auto pod = LoadPod(stored["manifest"])) {
    release.running = WithImages(*pod, release.ledger.pinned_images);
  } else {
    log::Error("a stored revision cannot be read: {}; the file is used instead", pod.error().message);
    release.ledger.Retire(release.ledger.removed_at);
  }
  return release;
}

std::string ManifestRecord(std::string_view name, int number) { return fmt::format("{}/{}", name, number); }

Task<Result<PodPtr>> LoadManifest(Checkpoints& checkpoints, std::string name, int number) {
  const auto record = co_await checkpoints.Read(kManifests, ManifestRecord(name, number));
  const auto pod = record ? LoadPod(record->data) : record.error();
  if (pod) co_return *pod;
  const bool lost = record || record.Is(Code::kNotFound) || record.Is(Code::kInvalid);
  co_return Error{fmt::format("revision {} of {} cannot be read: {}", number, name, pod.error().message),
                  lost ? Code::kNotFound : Code::kUnavailable};
}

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
