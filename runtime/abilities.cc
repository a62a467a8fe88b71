#include "runtime/abilities.h"

#include "api/fields.h"
#include "api/pod_facts.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop::cri {

bool IsContainerdBefore(const Version& runtime, int major, int minor) {
  std::string_view version = runtime.runtime_version;
  if (version.starts_with('v')) version.remove_prefix(1);
  const std::vector<std::string_view> parts = Split(version, '.');
  if (runtime.runtime_name != "containerd" || parts.size() < 2 || !ParseNumber<int>(parts[0])) return false;
  return std::pair(LeadingNumber(parts[0]), LeadingNumber(parts[1])) < std::pair<int64_t, int64_t>(major, minor);
}

const RuntimeHandler* FindHandler(const RuntimeStatus& runtime, std::string_view name) {
  const auto found = std::ranges::find(runtime.handlers, name, &RuntimeHandler::name);
  return found == runtime.handlers.end() ? nullptr : &*found;
}

Status CheckAbilities(const Pod& pod, const RuntimeHealth& runtime, std::string_view handler) {
  const RuntimeHandler* offered = FindHandler(runtime.status, handler);
  if (!pod.spec.host_users && (offered == nullptr || !offered->user_namespaces)) {
    return InField(
        {"the runtime does not offer user namespaces; they take containerd 2 or CRI-O, with runc 1.2 or crun",
         Code::kUnimplemented},
        "spec.hostUsers");
  }
  for (const Volume* volume : MountedVolumes(pod.spec)) {
    if (!std::holds_alternative<ImageVolume>(volume->source) || !IsContainerdBefore(runtime.version, 2, 1)) continue;
    return InField(
        {"the runtime does not offer image volumes; they take containerd 2.1 or CRI-O", Code::kUnimplemented},
        FieldOf(pod, *volume) + ".image");
  }
  return {};
}

}  // namespace podloop::cri
