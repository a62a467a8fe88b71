#include "api/features.h"

#include <algorithm>
#include <array>

#include "api/pod.h"

namespace podloop {
namespace {

// In the order of Feature.
constexpr auto kGates = std::to_array<std::string_view>({
    "InPlacePodVerticalScaling",
    "InPlacePodLevelResourcesVerticalScaling",
    "InPlacePodVerticalScalingInitContainers",
    "PodLevelResources",
    "UserNamespacesSupport",
    "ImageVolume",
    "ContainerRestartRules",
    "RestartAllContainersOnContainerExits",
    "EnvFiles",
    "HostnameOverride",
    "ContainerStopSignals",
    "ClusterTrustBundleProjection",
    "PodCertificateRequest",
});
static_assert(kGates.size() == static_cast<size_t>(Feature::kPodCertificates) + 1);

void AddFeaturesOf(const Container& container, Features& used) {
  const bool own_policy = container.restart_policy && container.role != ContainerRole::kSidecar;
  if (own_policy || !container.restart_rules.empty()) used.insert(Feature::kRestartRules);
  if (std::ranges::count(container.restart_rules, RestartAction::kRestartAll, &RestartRule::action) > 0)
    used.insert(Feature::kRestartAllContainers);
  if (!container.stop_signal.empty()) used.insert(Feature::kStopSignals);
  for (const EnvVar& variable : container.env) {
    if (std::holds_alternative<FileKeyRef>(variable.value)) used.insert(Feature::kEnvFiles);
  }
}

void AddFeaturesOf(const Volume& volume, Features& used) {
  if (std::holds_alternative<ImageVolume>(volume.source)) used.insert(Feature::kImageVolumes);
  const auto* files = std::get_if<FilesVolume>(&volume.source);
  if (files == nullptr) return;
  for (const Projection& source : files->sources) {
    if (std::holds_alternative<TrustBundleProjection>(source)) used.insert(Feature::kTrustBundles);
    if (std::holds_alternative<CertificateProjection>(source)) used.insert(Feature::kPodCertificates);
  }
}

}  // namespace

std::string_view GateOf(Feature feature) { return kGates.at(static_cast<size_t>(feature)); }

std::optional<Feature> FeatureOfGate(std::string_view gate) {
  const auto* found = std::ranges::find(kGates, gate);
  return found == kGates.end() ? std::nullopt : std::optional(static_cast<Feature>(found - kGates.begin()));
}

Features FeaturesOf(const PodSpec& spec) {
  Features used;
  if (spec.resources != Resources()) used.insert(Feature::kPodLevelResources);
  if (!spec.host_users) used.insert(Feature::kUserNamespaces);
  if (!spec.hostname_override.empty()) used.insert(Feature::kHostnameOverride);
  for (const Container& container : spec.containers) AddFeaturesOf(container, used);
  for (const Volume& volume : spec.volumes) AddFeaturesOf(volume, used);
  return used;
}

std::vector<std::string> DeclaredFeatures(const Features& disabled) {
  using enum Feature;
  std::vector<std::string> declared;
  const auto declare = [&](Feature feature, std::initializer_list<Feature> needs) {
    const auto is_off = [&](Feature one) { return disabled.contains(one); };
    if (!is_off(feature) && std::ranges::none_of(needs, is_off)) declared.emplace_back(GateOf(feature));
  };
  declare(kPodLevelResize, {kResize, kPodLevelResources});
  declare(kInitContainerResize, {kResize});
  declare(kRestartAllContainers, {kRestartRules});
  return declared;
}

}  // namespace podloop
