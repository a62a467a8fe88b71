#include "api/apps/app.h"

namespace podloop {

std::string_view Name(WorkloadKind kind) {
  switch (kind) {
    case WorkloadKind::kDeployment: return "Deployment";
    case WorkloadKind::kStatefulSet: return "StatefulSet";
    case WorkloadKind::kDaemonSet: return "DaemonSet";
    case WorkloadKind::kJob: return "Job";
    case WorkloadKind::kCronJob: return "CronJob";
    case WorkloadKind::kPod: return "Pod";
  }
  return "";
}

}  // namespace podloop
