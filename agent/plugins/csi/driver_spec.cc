#include "agent/plugins/csi/driver_spec.h"

#include <algorithm>

namespace podloop::csi {

DriverSpec ReadDriverSpec(JsonView object) {
  const JsonView spec = object["spec"];
  const std::vector<std::string> modes = spec["volumeLifecycleModes"].Strings();
  DriverSpec read{.attach_required = spec["attachRequired"].Bool(true),
                  .pod_info = spec["podInfoOnMount"].Bool(),
                  .serves_persistent = modes.empty() || std::ranges::count(modes, "Persistent") > 0,
                  .serves_inline = std::ranges::count(modes, "Ephemeral") > 0,
                  .tokens_in_secrets = spec["serviceAccountTokenInSecrets"].Bool(),
                  .republish = spec["requiresRepublish"].Bool()};
  if (spec["fsGroupPolicy"].Text() == "File") read.fs_group_policy = FsGroupPolicy::kFile;
  if (spec["fsGroupPolicy"].Text() == "None") read.fs_group_policy = FsGroupPolicy::kNone;
  for (const JsonView token : spec["tokenRequests"].Items())
    read.tokens.push_back({token["audience"].String(), token["expirationSeconds"].OptionalInt()});
  if (const auto seconds = spec["nodeAllocatableUpdatePeriodSeconds"].OptionalInt())
    read.recount_period = std::clamp<Seconds>(Seconds(*seconds), 10s, 24h * 365);
  return read;
}

}  // namespace podloop::csi
