#pragma once

// Names as users type them: of a pod, an app or one of an app's workloads. Pure.

#include <optional>

#include "agent/ctl/client/pod_address.h"
#include "base/json.h"

namespace podloop::ctl {

struct TypedName {
  enum class Of { kAnything, kPod, kApp, kWorkload };
  Of of = Of::kAnything;
  std::string kind{};  // A workload's, such as "Deployment".
  std::string ns{};    // Empty for any.
  std::string name{};
  // What it means as a pod's name: `job/web` is also the pod web in a namespace called job.
  PodAddress as_pod{};
};

// From NAME, NAMESPACE/NAME, KIND/NAME or KIND/NAMESPACE/NAME.
TypedName ParseName(std::string_view word, std::string_view default_ns);
// What a word such as "po", "app" or "deploy" says that the next one is the name of.
TypedName::Of NamedByWord(std::string_view word);

struct NamedWorkload {
  std::string app;
  std::string kind;
  std::string ns;
  std::string name;
  bool runs_to_end = false;
  std::vector<std::string> pods{};

  // "Deployment shop/web"
  std::string Title() const { return kind + " " + ns + "/" + name; }
  bool Has(JsonView pod) const;
};

// Nothing if no app has it. Fails if the name fits several.
Result<std::optional<NamedWorkload>> FindNamedWorkload(JsonView apps, const TypedName& name);
// The items of /v1/pods that are not being removed, or all if each is. The log of such a pod can go at any moment.
std::vector<PodAddress> StayingPods(const std::vector<JsonView>& pods);
// The one to run a command in, among the items of /v1/pods: a ready one, or else one that runs, and the newest of
// those.
std::string BestPodOf(const NamedWorkload& workload, JsonView pods);

}  // namespace podloop::ctl
