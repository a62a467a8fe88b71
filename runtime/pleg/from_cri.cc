#include "runtime/pleg/from_cri.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "runtime/wording.h"

namespace podloop {
namespace {

std::string_view AnnotationOf(const cri::ContainerStatus& status, std::string_view key) {
  const auto found = status.annotations.find(key);
  return found == status.annotations.end() ? std::string_view() : found->second;
}

std::optional<int> LifeIn(const StringMap& labels) {
  const auto label = labels.find(cri::kLifeLabel);
  return label == labels.end() ? std::nullopt : ParseNumber<int>(label->second);
}

}  // namespace

ObservedSandbox SandboxFrom(const cri::SandboxEntry& entry, cri::SandboxStatus status) {
  return {.id = entry.id,
          .attempt = entry.metadata.attempt,
          .ready = status.ready,
          .host_network = status.host_network,
          .ips = std::move(status.ips),
          .life = LifeIn(status.labels).value_or(kUnlabelled)};
}

Instance InstanceFrom(const cri::ContainerEntry& entry, cri::ContainerStatus status) {
  const std::optional<int> life = LifeIn(status.labels);
  std::string local_image_id = status.image_id != status.image_ref ? std::move(status.image_id) : "";
  Instance instance{.id = entry.id,
                    .sandbox = entry.sandbox,
                    .name = entry.name,
                    .attempt = entry.attempt,
                    .life = life.value_or(kUnlabelled),
                    .state = status.state,
                    .started_at = status.started_at,
                    .finished_at = status.finished_at,
                    .exit_code = status.exit_code,
                    .exit_kind = cri::ExitKindOf(status),
                    .reason = std::move(status.reason),
                    .message = std::move(status.message),
                    .image = std::move(status.image),
                    .image_id = std::move(status.image_ref),
                    .local_image_id = std::move(local_image_id),
                    .user = std::move(status.user)};
  // An agent that sets no life keeps no record of hooks either, and running one again would disturb the container.
  instance.notes.post_start_passed = !life;
  instance.notes.size = DecodeSize(AnnotationOf(status, cri::kSizeAnnotation));
  instance.has_recursive_mounts = std::ranges::any_of(status.mounts, &cri::Mount::recursive_read_only);
  const std::string_view hash = AnnotationOf(status, cri::kHashAnnotation);
  std::from_chars(std::to_address(hash.begin()), std::to_address(hash.end()), instance.hash, 16);
  if (const auto grace = ParseNumber<int32_t>(AnnotationOf(status, cri::kGraceAnnotation)))
    instance.grace = Seconds(*grace);
  instance.stop_rank = ParseNumber<int>(AnnotationOf(status, cri::kStopRankAnnotation)).value_or(0);
  const auto mount = std::ranges::find(status.mounts, AnnotationOf(status, cri::kTerminationPathAnnotation),
                                       &cri::Mount::container_path);
  if (mount != status.mounts.end()) instance.termination_file = mount->host_path;
  return instance;
}

}  // namespace podloop
