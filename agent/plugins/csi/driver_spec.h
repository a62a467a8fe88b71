#pragma once

#include <optional>
#include <vector>

#include "base/json.h"
#include "base/time.h"

namespace podloop::csi {

enum class FsGroupPolicy { kReadWriteOnceWithFsType, kFile, kNone };

struct TokenRequest {
  std::string audience;
  std::optional<int64_t> seconds;
  bool operator==(const TokenRequest&) const = default;
};

// What a CSIDriver object asks of the node. The defaults hold for a driver that has none.
struct DriverSpec {
  bool attach_required = true;
  bool pod_info = false;
  bool serves_persistent = true;
  bool serves_inline = false;
  FsGroupPolicy fs_group_policy = FsGroupPolicy::kReadWriteOnceWithFsType;
  std::vector<TokenRequest> tokens;
  bool tokens_in_secrets = false;
  bool republish = false;
  std::optional<Seconds> recount_period;  // For asking how many volumes the node can have.
};

DriverSpec ReadDriverSpec(JsonView object);

}  // namespace podloop::csi
