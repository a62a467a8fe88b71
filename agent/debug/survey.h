#pragma once

#include "agent/debug/debug_endpoint.h"
#include "agent/debug/timeline.h"
#include "agent/why/facts.h"

namespace podloop::debug {

// A pod as its operator names it.
struct PodName {
  std::string ns;
  std::string name;             // Without the node suffix.
  bool lacks_manifest = false;  // A cluster's pod or an app's: it has no suffix, and no revisions of its own.
  auto operator<=>(const PodName&) const = default;

  std::string Text() const { return ns + "/" + name; }
};
PodName NameOf(const Pod& pod);
// Empty for a pod of no app.
inline std::string_view AppOf(const Pod& pod) { return pod.IsFromApp() ? std::string_view(pod.origin) : ""; }

// One look at the whole node, from which each pod's facts are cheap to draw. It lasts until the loop next turns.
class Survey {
 public:
  Survey(const DebugParts& parts, const Timeline& timeline, bool for_root);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;

  const NodeState& node() const { return node_; }
  std::vector<PodName> Pods() const;
  // `name` may have the node suffix. With no `ns`, the default namespace comes first and then any other.
  // A name that nothing is known of is given back as it is; one that fits several pods is kInvalid.
  Result<PodName> Resolve(std::string_view ns, std::string_view name) const;
  // The wanted version, or else the one that is being removed. Null if there is none.
  const Pod* Find(const PodName& pod) const;
  // A pod has the name, or a manifest file asks for one that has.
  bool Has(const PodName& pod) const;
  Facts FactsOf(const PodName& pod) const;
  // With Facts::app_revision. FactsOf must not ask for an app's report, since that quotes its pods' explanations.
  Facts FactsWithRevisionOf(const PodName& name) const;
  std::vector<TimelineEntry> TimelineOf(const PodName& pod) const;

 private:
  struct Versions {
    std::optional<PodView> wanted;
    std::optional<PodView> leaving;
  };
  std::vector<PodName> AbsentPods() const;

  const DebugParts& parts_;
  const Timeline& timeline_;
  bool for_root_;
  std::string suffix_;
  NodeState node_;
  std::map<PodName, Versions> pods_;
  std::map<std::string, std::vector<const FileReport*>> files_;  // By namespace/name.
  std::map<PodName, std::vector<CallInFlight>> calls_;
  std::map<PodName, std::vector<std::string>> provider_waits_;
  mutable std::map<std::string, std::map<PodUid, int>> revisions_by_app_;  // Each app is asked once, when needed.
};

}  // namespace podloop::debug
