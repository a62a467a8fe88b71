#pragma once

#include "agent/pod/jobs.h"
#include "runtime/pod_host.h"
#include "runtime/runtime.h"

namespace podloop {

// Carries out the job: the pod's cgroup is widened, its containers are updated, and the cgroup is fitted to them.
// Nothing is lowered if any of them uses too much memory for that.
Task<JobResult> CallForResize(Runtime& runtime, PodHost& host, References& references, job::Resize job);

}  // namespace podloop
