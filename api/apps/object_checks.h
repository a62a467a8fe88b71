#pragma once

// The rules within one object of an app: the API server's that span fields, and podloop's own. Each function takes an
// object, or a part of one, that is conformed and defaulted.

#include "api/schema/findings.h"

namespace podloop {

void CheckWorkload(const Cursor& workload);
void CheckService(const Cursor& service);
void CheckClaim(const Cursor& claim);

// A Job or a CronJob, apart from its template.
void CheckJob(const Cursor& workload);
// Fails for what would give a pod other data than a cluster gives it.
void CheckClaimIsPlain(const Cursor& spec);
void CheckSelectsTemplate(const Cursor& spec);

inline constexpr std::string_view kExistingDataAdvice =
    "a claim here gets a new, empty folder; for data that exists, use a hostPath or nfs volume";

}  // namespace podloop
