#include "api/apps/object_checks.h"
#include "api/schema/validation.h"

namespace podloop {

namespace {

void RefuseExistingData(const Cursor& at) {
  if (at.Members().empty() && at.Text().empty()) return;
  at.Fail(
      "cannot be honoured: the claim would get a new, empty folder; for data that exists, use a hostPath or nfs "
      "volume or add such a PersistentVolume to the app, or else remove this field");
}

}  // namespace

void CheckClaimIsPlain(const Cursor& spec) {
  spec["volumeMode"].FailIf(spec["volumeMode"].Text() == "Block",
                            "a claim here is a folder; for a device, use a hostPath volume of type BlockDevice");
  for (const char* key : {"dataSource", "dataSourceRef"}) RefuseExistingData(spec[key]);
}

void CheckClaimNeedsNoVolume(const Cursor& spec) {
  for (const char* key : {"volumeName", "selector"}) RefuseExistingData(spec[key]);
}

void CheckPersistentVolume(const Cursor& volume) {
  const Cursor spec = volume["spec"];
  if (spec["hostPath"] || spec["local"] || spec["nfs"]) RequireOneOf(spec, {"hostPath", "local", "nfs"});
}

void CheckClaim(const Cursor& claim) {
  ValidateClaimSpec(claim["spec"]);
  CheckClaimIsPlain(claim["spec"]);
}

}  // namespace podloop
