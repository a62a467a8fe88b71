#pragma once

// Every field of the kinds that only an app can hold. See api/schema/schema.h.

#include "api/schema/schema.h"

namespace podloop::schema {

extern const Fields kDeployment;
extern const Fields kStatefulSet;
extern const Fields kDaemonSet;
extern const Fields kJob;
extern const Fields kCronJob;
extern const Fields kService;
extern const Fields kClaim;
extern const Fields kPersistentVolume;
extern const Fields kServiceAccount;
extern const Fields kPriorityClass;

}  // namespace podloop::schema
