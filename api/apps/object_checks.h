#pragma once

// The rules within one object of an app: the API server's that span fields, and podloop's own. Each function takes an
// object, or a part of one, that is conformed and defaulted.

#include "api/schema/findings.h"

namespace podloop {

void CheckWorkload(const Cursor& workload);
void CheckService(const Cursor& service);
void CheckClaim(const Cursor& claim);
void CheckPersistentVolume(const Cursor& volume);

// A Job or a CronJob, apart from its template.
void CheckJob(const Cursor& workload);
// Fails for what would give a pod other data than a cluster gives it.
void CheckClaimIsPlain(const Cursor& spec);
// For a claim that no PersistentVolume is bound to.
void CheckClaimNeedsNoVolume(const Cursor& spec);
void CheckSelectsTemplate(const Cursor& spec);

inline constexpr size_t kMaxClaimTemplates = 100;

}  // namespace podloop
