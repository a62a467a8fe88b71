#pragma once

// The helm.sh/hook annotations of an object's metadata.

#include "api/apps/app.h"
#include "api/schema/findings.h"

namespace podloop {

inline constexpr std::string_view kHookAnnotation = "helm.sh/hook";
inline constexpr std::string_view kHookWeightAnnotation = "helm.sh/hook-weight";

HelmHook ReadHelmHook(JsonView metadata);
// Whether Helm would make the object only for a test, a deletion or a rollback.
bool IsHookOfNoRelease(JsonView metadata);
void CheckHelmHook(const Cursor& metadata);

}  // namespace podloop
