#pragma once

// Asks the agent what a name stands for.

#include "agent/ctl/client/client.h"
#include "agent/ctl/client/names.h"

namespace podloop::ctl {

// A workload, with its app; or else an app; or else a pod, which may be absent.
struct Meaning {
  PodAddress pod{};
  std::string app{};
  std::optional<NamedWorkload> workload{};
};

// Who gets a name that an app shares with one of its own pods or workloads, and app/NAME if a namespace called app has
// such a pod. Any other pod always has the first claim on a bare name.
enum class Prefer { kApp, kPod };

Result<Meaning> LookUpName(Client& client, const TypedName& name, Prefer prefer);
// The pod itself, or those of the workload or the app. Never none.
Result<std::vector<PodAddress>> PodsNamed(Client& client, const TypedName& name);
// The pod itself, or the best of the workload's.
Result<PodAddress> OnePodNamed(Client& client, const TypedName& name);

}  // namespace podloop::ctl
