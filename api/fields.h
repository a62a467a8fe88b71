#pragma once

// Errors that say which field of the manifest they are about.

#include <fmt/core.h>

#include <algorithm>

#include "api/pod.h"
#include "api/reason.h"

namespace podloop {

// Such as spec.initContainers[1]. `container` must be one of the pod's own.
inline std::string FieldOf(const Pod& pod, const Container& container) {
  const auto list_of = [](const Container& one) -> std::string_view {
    if (one.role == ContainerRole::kEphemeral) return "ephemeralContainers";
    return one.role == ContainerRole::kRegular ? "containers" : "initContainers";
  };
  const auto index = std::count_if(pod.spec.containers.data(), &container,
                                   [&](const Container& other) { return list_of(other) == list_of(container); });
  return fmt::format("spec.{}[{}]", list_of(container), index);
}

inline std::string FieldOf(const Pod& pod, const Volume& volume) {
  return fmt::format("spec.volumes[{}]", &volume - pod.spec.volumes.data());
}

// Whether podloop cannot honour something below `field`.
inline bool HasUnsupportedPart(const Pod& pod, const std::string& field) {
  return std::ranges::any_of(pod.unsupported, [&](const std::string& entry) { return entry.starts_with(field + "."); });
}

// The field goes last, so that the message starts with the kubelet's words.
inline Error InField(Error error, std::string_view field) {
  error.message += fmt::format(" ({})", field);
  return error;
}

}  // namespace podloop
