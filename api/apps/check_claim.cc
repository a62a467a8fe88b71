#include <fmt/format.h>

#include "api/apps/object_checks.h"
#include "api/schema/validation.h"

namespace podloop {

void CheckClaimIsPlain(const Cursor& spec) {
  spec["volumeMode"].FailIf(spec["volumeMode"].Text() == "Block",
                            "a claim here is a folder; for a device, use a hostPath volume of type BlockDevice");
  for (const char* key : {"volumeName", "selector", "dataSource", "dataSourceRef"}) {
    if (spec[key].Members().empty() && spec[key].Text().empty()) continue;
    spec[key].Fail(fmt::format("cannot be honoured: {}, or else remove this field", kExistingDataAdvice));
  }
}

void CheckClaim(const Cursor& claim) {
  ValidateClaimSpec(claim["spec"]);
  CheckClaimIsPlain(claim["spec"]);
}

}  // namespace podloop
