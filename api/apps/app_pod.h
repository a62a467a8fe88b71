#pragma once

// A workload's pods, as Kubernetes' controllers make them.

#include "api/apps/app.h"

namespace podloop {

struct PodIdentity {
  PodUid uid;
  std::string name;
  std::string version{};       // For pod-template-hash or controller-revision-hash.
  std::optional<int> index{};  // A StatefulSet's ordinal, or an indexed Job's completion index.
  std::string job{};           // The name of its Job, which for a CronJob differs from the workload's.
  WallTime created_at{};
};

// Its source is kApp and its origin the app. It has the controller's labels and owner, and for a StatefulSet its host
// name, subdomain and claims. Equal arguments give an equal spec, in later releases of podloop too.
PodPtr MakeAppPod(const Workload& workload, const PodIdentity& identity, std::string_view node_name);

// Such as "Deployment/web", for a pod that MakeAppPod made.
std::string_view WorkloadOf(const Pod& pod);

}  // namespace podloop
