#pragma once

// What follows from a pod's spec.

#include "api/pod.h"

namespace podloop {

inline constexpr int32_t kSystemPriority = 2'000'000'000;
// No API server turns a static pod's class into a number, so this does for the system classes.
int32_t PriorityOf(const Pod& pod);

Qos QosOf(const PodSpec& spec);
// The peak of the containers' requests or limits, without pod-level resources and overhead.
ResourceList ContainerTotal(const PodSpec& spec, ResourceList Resources::* side);
// What the pod needs at its peak: init containers, sidecars, pod-level resources and overhead taken into account.
ResourceList TotalRequests(const PodSpec& spec);
// The same for limits; a resource is left out unless every container, or the pod itself, limits it.
ResourceList TotalLimits(const PodSpec& spec);
// Static pods and those of system priority: never evicted.
bool IsCritical(const Pod& pod);
// The value of io.kubernetes.container.hash, which covers the name and the image.
uint32_t ContainerHash(const Container& container);
// As in the kubelet, a volume that no container mounts or uses as a device is never set up.
std::vector<const Volume*> MountedVolumes(const PodSpec& spec);
// A pod that names one claim twice has one mount for both.
bool OnlyReadsClaim(const PodSpec& spec, const std::string& claim_name);
// Tokens and keys are secrets too.
bool HoldsSecrets(const FilesVolume& volume);

// An image that a container runs or mounts.
struct ImageUse {
  std::string container;
  std::string image;
  PullPolicy pull_policy = PullPolicy::kIfNotPresent;
  std::string volume{};  // Empty for the container's own.
};
// Its own first.
std::vector<ImageUse> ImagesOf(const PodSpec& spec, const Container& container);
std::vector<ImageUse> ImagesOf(const PodSpec& spec);

// Under the static CPU policy, how many CPUs the container has to itself.
int64_t ExclusiveCpusOf(const PodSpec& spec, const Container& container);
// Whether LimitedSwap gives the container any.
bool MaySwap(const Pod& pod, const Container& container);

// Every ConfigMap and Secret that the pod uses, once each; optional only if every use is. Pull secrets are optional.
std::vector<DataRef> DataRefsOf(const PodSpec& spec);

}  // namespace podloop
