#pragma once

// What the kubelet's feature gates can turn off. All of it is on by default.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace podloop {

struct PodSpec;

enum class Feature {
  kResize,
  kPodLevelResize,
  kInitContainerResize,
  kPodLevelResources,
  kUserNamespaces,
  kImageVolumes,
  kRestartRules,
  kRestartAllContainers,
  kEnvFiles,
  kHostnameOverride,
  kStopSignals,
  kTrustBundles,
  kPodCertificates,
};
using Features = std::set<Feature>;

std::string_view GateOf(Feature feature);
std::optional<Feature> FeatureOfGate(std::string_view gate);

// Those that the pod cannot run without.
Features FeaturesOf(const PodSpec& spec);
// The Node's status.declaredFeatures, sorted.
std::vector<std::string> DeclaredFeatures(const Features& disabled);

}  // namespace podloop
